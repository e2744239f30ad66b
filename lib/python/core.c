/* accrue._core: each function checks its arrays and makes one C call, without the GIL. Halos and
 * requests are addresses, which the package's classes keep. _core.pyi lists the arguments. */
#include "python/arguments.h"

#include <sys/mman.h>
#include <unistd.h>

#define FUNCTION(name)                                                                             \
    static PyObject *name(__attribute__((unused)) PyObject *module, PyObject *arguments)

#define PARSE(...)                                                                                 \
    if (!PyArg_ParseTuple(arguments, __VA_ARGS__))                                                 \
    return NULL

/* Whether the call succeeded. */
#define CALL(call) (thread = PyEval_SaveThread(), call_end(call))

static PyObject *error;
static _Thread_local PyThreadState *thread;

static bool call_end(int code)
{
    PyEval_RestoreThread(thread);
    if (code == MPI_SUCCESS)
        return true;
    PyObject *raised = PyObject_CallFunction(error, "s", Accrue_Last_error());
    PyObject *class = raised ? PyLong_FromLong(code) : NULL;
    if (class && PyObject_SetAttrString(raised, "error_class", class) == 0)
        PyErr_SetObject(error, raised);
    Py_XDECREF(class);
    Py_XDECREF(raised);
    return false;
}

static PyObject *none_if(bool succeeded)
{
    if (!succeeded)
        return NULL;
    Py_RETURN_NONE;
}

static int to_address(PyObject *object, void *address)
{
    const void *pointer = PyLong_AsVoidPtr(object);
    memcpy(address, (const void *)&pointer, sizeof pointer);
    return pointer || !PyErr_Occurred();
}

/* From integers(), or None. */
static int to_integers(PyObject *object, void *address)
{
    const char *values = object == Py_None ? NULL : PyByteArray_AsString(object);
    memcpy(address, (const void *)&values, sizeof values);
    return 1;
}

/* ---- Messages ---- */

FUNCTION(comm_dup)
{
    MPI_Comm *comm, *made;
    const MPI_Info *info;
    PARSE("O&O&O&", to_comm, &comm, to_info, &info, to_comm, &made);
    return none_if(CALL(Accrue_Comm_dup(*comm, *info, made)));
}

struct transfer {
    const MPI_Comm *comm;
    const MPI_Op *op;
    struct array sent, received;
    int dest, sendtag, source, recvtag;
    bool sends, receives;
    MPI_Status *status;
};

static int transfer_run(const struct transfer *t, Accrue_Request *request)
{
    const struct array *in = &t->received, *out = t->sent.view.obj ? &t->sent : in;
    const void *sendbuf = out == in ? MPI_IN_PLACE : out->base;
    if (!t->sends)
        return request ? MPIX_Irecv_accumulate(in->base, in->rows, in->entry, *t->op, t->source,
                                               t->recvtag, *t->comm, request)
                       : MPIX_Recv_accumulate(in->base, in->rows, in->entry, *t->op, t->source,
                                              t->recvtag, *t->comm, t->status);
    if (!t->receives)
        return request ? MPIX_Isend_accumulate(sendbuf, out->rows, out->entry, t->dest, t->sendtag,
                                               *t->comm, request)
                       : MPIX_Send_accumulate(sendbuf, out->rows, out->entry, t->dest, t->sendtag,
                                              *t->comm);
    return request ? MPIX_Isendrecv_accumulate(sendbuf, out->rows, out->entry, t->dest, t->sendtag,
                                               in->base, in->rows, in->entry, *t->op, t->source,
                                               t->recvtag, *t->comm, request)
                   : MPIX_Sendrecv_accumulate(sendbuf, out->rows, out->entry, t->dest, t->sendtag,
                                              in->base, in->rows, in->entry, *t->op, t->source,
                                              t->recvtag, *t->comm, t->status);
}

/* `...` stands for a half that the call does not have, and None for a send in place. */
FUNCTION(transfer)
{
    struct transfer t;
    PyObject *sendbuf, *recvbuf;
    int blocks;
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    PARSE("O&OiiOO&iiO&p", to_comm, &t.comm, &sendbuf, &t.dest, &t.sendtag, &recvbuf, to_op, &t.op,
          &t.source, &t.recvtag, to_status, &t.status, &blocks);
    t.sent.view.obj = t.received.view.obj = NULL;
    t.sent.owns_entry = t.received.owns_entry = false;
    t.sends = sendbuf != Py_Ellipsis;
    t.receives = recvbuf != Py_Ellipsis || !t.sends;
    const bool succeeded =
        (!t.sends || (sendbuf == Py_None && t.receives) ||
         array_open(&t.sent, sendbuf, "sendbuf", ARRAY_FLAT)) &&
        (!t.receives || array_open(&t.received, recvbuf, "recvbuf", ARRAY_FLAT | ARRAY_WRITTEN)) &&
        CALL(transfer_run(&t, blocks ? NULL : &request));
    array_close(&t.sent);
    array_close(&t.received);
    return succeeded ? PyLong_FromVoidPtr(request) : NULL;
}

FUNCTION(complete)
{
    Accrue_Request request;
    MPI_Status *status;
    int blocks, done = 1;
    PARSE("O&O&p", to_address, &request, to_status, &status, &blocks);
    return CALL(blocks ? Accrue_Wait(&request, status) : Accrue_Test(&request, &done, status))
               ? PyBool_FromLong(done)
               : NULL;
}

FUNCTION(statistic)
{
    const char *name;
    MPI_Count value = 0;
    PARSE("s", &name);
    return CALL(Accrue_Get_stat(name, &value)) ? PyLong_FromLongLong(value) : NULL;
}

/* ---- Halos ---- */

FUNCTION(halo_lists)
{
    const MPI_Comm *comm;
    const MPI_Info *info;
    int n[2];
    const int *out[3], *in[3];
    Accrue_Halo halo;
    PARSE("O&O&(iO&O&O&)(iO&O&O&)", to_comm, &comm, to_info, &info, &n[0], to_integers, &out[0],
          to_integers, &out[1], to_integers, &out[2], &n[1], to_integers, &in[0], to_integers,
          &in[1], to_integers, &in[2]);
    return CALL(Accrue_Halo_create(n[0], out[0], out[1], out[2], n[1], in[0], in[1], in[2], *info,
                                   *comm, &halo))
               ? PyLong_FromVoidPtr(halo)
               : NULL;
}

FUNCTION(halo_ghosts)
{
    const MPI_Comm *comm;
    const MPI_Info *info;
    int count;
    const int *ghosts, *ranks, *indices;
    Accrue_Halo halo;
    PARSE("O&O&iO&O&O&", to_comm, &comm, to_info, &info, &count, to_integers, &ghosts, to_integers,
          &ranks, to_integers, &indices);
    return CALL(Accrue_Halo_create_ghosts(count, ghosts, ranks, indices, *info, *comm, &halo))
               ? PyLong_FromVoidPtr(halo)
               : NULL;
}

FUNCTION(halo_ids)
{
    const MPI_Comm *comm;
    const MPI_Info *info;
    int count, *owned;
    const int64_t *ids;
    Accrue_Halo halo;
    PARSE("O&O&iO&O&", to_comm, &comm, to_info, &info, &count, to_integers, &ids, to_integers,
          &owned);
    return CALL(owned ? Accrue_Halo_create_owned(count, ids, owned, *info, *comm, &halo)
                      : Accrue_Halo_create_shared(count, ids, *info, *comm, &halo))
               ? PyLong_FromVoidPtr(halo)
               : NULL;
}

FUNCTION(halo_grid)
{
    const MPI_Comm *comm;
    const MPI_Info *info;
    int ndims;
    const int *start, *sizes, *periods, *owned_start, *owned_sizes;
    Accrue_Halo halo;
    PARSE("O&O&iO&O&O&O&O&", to_comm, &comm, to_info, &info, &ndims, to_integers, &start,
          to_integers, &sizes, to_integers, &periods, to_integers, &owned_start, to_integers,
          &owned_sizes);
    return CALL(owned_start
                    ? Accrue_Halo_create_grid_owned(ndims, start, sizes, owned_start, owned_sizes,
                                                    periods, MPI_ORDER_C, *info, *comm, &halo)
                    : Accrue_Halo_create_grid(ndims, start, sizes, periods, MPI_ORDER_C, *info,
                                              *comm, &halo))
               ? PyLong_FromVoidPtr(halo)
               : NULL;
}

FUNCTION(halo_set_list)
{
    Accrue_Halo halo;
    int is_sent, k, count, first;
    const int *indices;
    PARSE("O&piiiO&", to_address, &halo, &is_sent, &k, &count, &first, to_integers, &indices);
    return none_if(CALL((is_sent ? Accrue_Halo_set_send_list
                                 : Accrue_Halo_set_recv_list)(k, count, first, indices, halo)));
}

FUNCTION(halo_extent)
{
    Accrue_Halo halo;
    MPI_Count sent = 0, received = 0;
    PARSE("O&", to_address, &halo);
    return CALL(Accrue_Halo_get_extent(halo, &sent, &received))
               ? Py_BuildValue("LL", (long long)sent, (long long)received)
               : NULL;
}

FUNCTION(halo_boundary)
{
    Accrue_Halo halo;
    int count, *marks;
    PARSE("O&iO&", to_address, &halo, &count, to_integers, &marks);
    return none_if(CALL(Accrue_Halo_get_boundary(halo, count, marks)));
}

FUNCTION(halo_free)
{
    Accrue_Halo halo;
    PARSE("O&", to_address, &halo);
    return none_if(CALL(Accrue_Halo_free(&halo)));
}

static bool entries_open(struct array *array, PyObject *object, const char *name, int flags,
                         long long needed)
{
    if (array_open(array, object, name, flags) && array->rows < needed)
        PyErr_Format(PyExc_IndexError, "%s has %lld rows, but the halo uses %lld", name,
                     (long long)array->rows, needed);
    return !PyErr_Occurred();
}

static int halo_run(const void *from, const struct array *into, MPI_Op op, int to_ghosts,
                    Accrue_Halo halo, Accrue_Request *request)
{
    if (to_ghosts)
        return request ? Accrue_Halo_iupdate(from, into->base, into->entry, halo, request)
                       : Accrue_Halo_update(from, into->base, into->entry, halo);
    return request ? Accrue_Halo_iaccumulate(from, into->base, into->entry, op, halo, request)
                   : Accrue_Halo_accumulate(from, into->base, into->entry, op, halo);
}

static bool entries_are_alike(const struct array *a, const struct array *b)
{
    bool are_alike = a->value == b->value && a->view.ndim == b->view.ndim;
    for (int d = 0; are_alike && d < a->view.ndim && a->rows > 0 && b->rows > 0; d++)
        are_alike = a->view.strides[d] == b->view.strides[d] &&
                    (d == 0 || a->view.shape[d] == b->view.shape[d]);
    if (!are_alike)
        PyErr_SetString(PyExc_ValueError,
                        "the rows of source and x differ in type, shape or strides");
    return are_alike;
}

FUNCTION(halo_move)
{
    Accrue_Halo halo;
    PyObject *x, *source;
    const MPI_Op *op;
    int to_ghosts, blocks;
    long long read, written;
    struct array into, from;
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    PARSE("O&OOO&pLLp", to_address, &halo, &x, &source, to_op, &op, &to_ghosts, &read, &written,
          &blocks);
    into.view.obj = from.view.obj = NULL;
    into.owns_entry = from.owns_entry = false;
    const bool in_place = source == Py_None;
    bool succeeded =
        entries_open(&into, x, "x", ARRAY_WRITTEN, in_place && read > written ? read : written) &&
        (in_place ||
         (entries_open(&from, source, "source", 0, read) && entries_are_alike(&from, &into)));
    /* An array with no rows need not have true strides. */
    struct array target = into;
    target.entry = succeeded && !in_place && into.rows == 0 ? from.entry : into.entry;
    succeeded = succeeded && CALL(halo_run(in_place ? MPI_IN_PLACE : from.base, &target, *op,
                                           to_ghosts, halo, blocks ? NULL : &request));
    array_close(&from);
    array_close(&into);
    return succeeded ? PyLong_FromVoidPtr(request) : NULL;
}

/* `arrays` are its own and its shifts'. */
static bool field_open(Accrue_Field *field, struct array arrays[2], PyObject *given,
                       long long needed, long long nlists)
{
    PyObject *x, *shifts;
    const MPI_Op *op;
    if (!PyArg_ParseTuple(given, "OO&O", &x, to_op, &op, &shifts) ||
        !entries_open(&arrays[0], x, "a field", ARRAY_WRITTEN, needed) ||
        (shifts != Py_None && !array_open(&arrays[1], shifts, "shifts", ARRAY_FLAT)))
        return false;
    if (shifts != Py_None &&
        (arrays[1].entry != arrays[0].value || arrays[1].rows != nlists * arrays[0].width))
        PyErr_Format(PyExc_ValueError, "shifts must be %lld contiguous rows like its field's",
                     nlists);
    *field =
        (Accrue_Field){arrays[0].base, arrays[0].entry, *op, nlists > 0 ? arrays[1].base : NULL};
    return !PyErr_Occurred();
}

FUNCTION(halo_exchange)
{
    Accrue_Halo halo;
    PyObject *given;
    int direction, blocks;
    long long needed, nlists;
    Accrue_Request request = ACCRUE_REQUEST_NULL;
    PARSE("O&O!iLLp", to_address, &halo, &PyTuple_Type, &given, &direction, &needed, &nlists,
          &blocks);
    const int count = (int)PyTuple_GET_SIZE(given);
    struct array(*arrays)[2] = PyMem_Calloc((size_t)count, sizeof *arrays + sizeof(Accrue_Field));
    if (!arrays)
        return PyErr_NoMemory();
    Accrue_Field *fields = (Accrue_Field *)(arrays + count);
    bool succeeded = true;
    for (int f = 0; succeeded && f < count; f++)
        succeeded = field_open(&fields[f], arrays[f], PyTuple_GET_ITEM(given, f), needed, nlists);
    succeeded =
        succeeded && CALL(blocks ? Accrue_Halo_exchange(count, fields, direction, halo)
                                 : Accrue_Halo_iexchange(count, fields, direction, halo, &request));
    for (int i = 0; i < 2 * count; i++)
        array_close(&arrays[i / 2][i % 2]);
    PyMem_Free(arrays);
    return succeeded ? PyLong_FromVoidPtr(request) : NULL;
}

/* ---- Windows ---- */

/* A rank's part of a window, as an array. Arrays made from it may outlive the window, so where it
   can, it is a second mapping of the same pages. */
struct part {
    PyObject head;
    char *base, *alias;
    Py_ssize_t count, size, exports;
    char format[4];
    MPI_Datatype value;
};

static size_t part_lead(const struct part *part)
{
    return (uintptr_t)part->base % (uintptr_t)getpagesize();
}

static int part_export(PyObject *object, Py_buffer *view, int flags)
{
    struct part *part = (struct part *)object;
    if (PyBuffer_FillInfo(view, object, part->alias ? part->alias : part->base,
                          part->count * part->size, 0, flags) != 0)
        return -1;
    part->exports++;
    if (flags & PyBUF_FORMAT) {
        view->format = part->format;
        view->itemsize = part->size;
        view->shape = view->shape ? &part->count : NULL;
        view->strides = view->strides ? &part->size : NULL;
    }
    return 0;
}

static void part_release(PyObject *object, Py_buffer *view)
{
    (void)view;
    ((struct part *)object)->exports--;
}

static void part_free(PyObject *object)
{
    const struct part *part = (struct part *)object;
    if (part->alias)
        munmap(part->alias - part_lead(part), part_lead(part) + (size_t)(part->count * part->size));
    PyObject_Free(object);
}

static PyTypeObject part_type = {PyVarObject_HEAD_INIT(NULL, 0).tp_name = "accrue._core.Part",
                                 .tp_basicsize = sizeof(struct part), .tp_dealloc = part_free,
                                 .tp_as_buffer = &(PyBufferProcs){part_export, part_release},
                                 .tp_flags = Py_TPFLAGS_DEFAULT};

/* With the values of `sample`. */
static struct part *part_create(const struct array *sample, Py_ssize_t count)
{
    struct part *part = PyObject_New(struct part, &part_type);
    if (part) {
        *part = (struct part){part->head, .count = count, .size = sample->view.itemsize,
                              .value = sample->value};
        (void)snprintf(part->format, sizeof part->format, "%s",
                       sample->view.format ? sample->view.format : "B");
    }
    return part;
}

static int part_allocate(struct part *part, MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
    const Py_ssize_t bytes = part->count > PY_SSIZE_T_MAX / part->size ? PY_SSIZE_T_MAX
                             : part->count < 0                         ? -1
                                                                       : part->count * part->size;
    const int code =
        Accrue_Win_allocate(bytes, (int)part->size, info, comm, (void *)&part->base, win);
    if (code != MPI_SUCCESS)
        return code;
    char *alias = bytes > 0 ? mremap((char *)memset(part->base, 0, (size_t)bytes) - part_lead(part),
                                     0, part_lead(part) + (size_t)bytes, MREMAP_MAYMOVE)
                            : MAP_FAILED;
    part->alias = alias == MAP_FAILED ? NULL : alias + part_lead(part);
    MPI_Win_set_errhandler(*win, MPI_ERRORS_RETURN);
    return Accrue_Win_fence(*win);
}

/* Unless it allocates, `win` has been created over the sample. */
FUNCTION(window_open)
{
    const MPI_Comm *comm;
    const MPI_Info *info;
    MPI_Win *win;
    PyObject *object;
    int allocates;
    Py_ssize_t count;
    struct array sample = {0};
    PARSE("O&O&O&Opn", to_comm, &comm, to_info, &info, to_win, &win, &object, &allocates, &count);
    struct part *part = array_open(&sample, object, "the window's array", ARRAY_FLAT)
                            ? part_create(&sample, count)
                            : NULL;
    array_close(&sample);
    if (part &&
        !CALL(allocates ? part_allocate(part, *info, *comm, win) : Accrue_Win_attach(*win, *comm)))
        Py_CLEAR(part);
    return (PyObject *)part;
}

FUNCTION(window_free)
{
    MPI_Win *win;
    struct part *part;
    PARSE("O&O!", to_win, &win, &part_type, &part);
    if (part->exports > 0 && part->count > 0 && !part->alias)
        return PyErr_Format(
            PyExc_BufferError,
            "this MPI frees the window's memory with it: delete the arrays made from it first");
    part->count = part->alias ? part->count : 0;
    return none_if(CALL(Accrue_Win_free(win)));
}

/* By the window's own address, so that Accrue sees an origin that overlaps its target. */
static bool operand_open(struct array *array, PyObject *object, const char *name, int flags,
                         const struct part *part)
{
    if (object == Py_None || !array_open(array, object, name, flags))
        return object == Py_None;
    const uintptr_t place = (uintptr_t)array->base - (uintptr_t)part->alias;
    if (part->alias && place < (uintptr_t)(part->count * part->size))
        array->base = part->base + place;
    if (array->value != part->value)
        PyErr_Format(PyExc_TypeError, "%s has the format '%s', but the window has '%s'", name,
                     array->view.format, part->format);
    return array->value == part->value;
}

struct access {
    const MPI_Win *win;
    const MPI_Op *op;
    struct array origin, result, compare;
    int target, counter;
    Py_ssize_t disp;
    const int *indices;
};

static int access_run(const struct access *a)
{
    const struct array *in = &a->origin, *out = &a->result;
    const MPI_Count count = out->view.obj ? out->rows * out->width : in->rows * in->width;
    if (a->compare.view.obj)
        return Accrue_Compare_and_swap(in->base, a->compare.base, out->base, in->value, a->target,
                                       a->disp, *a->win);
    if (!in->view.obj)
        return Accrue_Get(out->base, out->rows, out->entry, a->target, a->disp, count, out->value,
                          *a->win);
    if (out->view.obj)
        return Accrue_Get_accumulate(in->base, in->rows, in->entry, out->base, out->rows,
                                     out->entry, a->target, a->disp, count, out->value, *a->op,
                                     *a->win);
    if (a->indices)
        return Accrue_Accumulate_indexed(in->base, in->rows, in->entry, a->target, a->disp,
                                         a->indices, *a->op, *a->win);
    return a->counter < 0
               ? Accrue_Accumulate(in->base, in->rows, in->entry, a->target, a->disp, count,
                                   in->value, *a->op, *a->win)
               : Accrue_Accumulate_notify(in->base, in->rows, in->entry, a->target, a->disp, count,
                                          in->value, *a->op, a->counter, *a->win);
}

static bool access_check(const struct access *a, PyObject *indices)
{
    const struct array *in = &a->origin;
    if (!in->view.obj && !a->result.view.obj)
        PyErr_SetString(PyExc_TypeError, "None is not an array");
    else if (a->compare.view.obj &&
             (in->rows * in->width != 1 || a->result.rows * a->result.width != 1 ||
              a->compare.rows * a->compare.width != 1))
        PyErr_SetString(PyExc_ValueError, "a swap takes arrays of one value");
    else if (a->indices && (PyByteArray_GET_SIZE(indices) != in->rows * (Py_ssize_t)sizeof(int) ||
                            !PyBuffer_IsContiguous(&in->view, 'C')))
        PyErr_SetString(PyExc_ValueError, "origin must be contiguous, with a row for each index");
    return !PyErr_Occurred();
}

FUNCTION(window_access)
{
    struct access a = {0};
    struct part *part;
    PyObject *origin, *result, *compare, *indices;
    PARSE("O&O!OOOinO&iO", to_win, &a.win, &part_type, &part, &origin, &result, &compare, &a.target,
          &a.disp, to_op, &a.op, &a.counter, &indices);
    const bool succeeded =
        to_integers(indices, (void *)&a.indices) &&
        operand_open(&a.origin, origin, "origin", a.indices ? 0 : ARRAY_FLAT, part) &&
        operand_open(&a.result, result, "result", ARRAY_FLAT | ARRAY_WRITTEN, part) &&
        operand_open(&a.compare, compare, "compare", ARRAY_FLAT, part) &&
        access_check(&a, indices) && CALL(access_run(&a));
    array_close(&a.origin);
    array_close(&a.result);
    array_close(&a.compare);
    return none_if(succeeded);
}

FUNCTION(window_flush)
{
    const MPI_Win *win;
    int target = 0;
    PARSE("O&|i", to_win, &win, &target);
    const bool is_all = PyTuple_GET_SIZE(arguments) == 1;
    return none_if(CALL(is_all ? Accrue_Win_flush_all(*win) : Accrue_Win_flush(target, *win)));
}

FUNCTION(window_fence)
{
    const MPI_Win *win;
    PARSE("O&", to_win, &win);
    return none_if(CALL(Accrue_Win_fence(*win)));
}

FUNCTION(window_take)
{
    const MPI_Win *win;
    int counter, blocks, done = 1;
    long long count;
    PARSE("O&iLp", to_win, &win, &counter, &count, &blocks);
    return CALL(blocks ? Accrue_Win_wait_notify(counter, count, *win)
                       : Accrue_Win_test_notify(counter, count, *win, &done))
               ? PyBool_FromLong(done)
               : NULL;
}

/* ---- The module ---- */

#define ENTRY(name)                                                                                \
    {                                                                                              \
#name, name, METH_VARARGS, NULL                                                            \
    }

static PyMethodDef functions[] = {ENTRY(integers),      ENTRY(comm_dup),
                                  ENTRY(transfer),      ENTRY(complete),
                                  ENTRY(statistic),     ENTRY(halo_lists),
                                  ENTRY(halo_ghosts),   ENTRY(halo_ids),
                                  ENTRY(halo_grid),     ENTRY(halo_set_list),
                                  ENTRY(halo_extent),   ENTRY(halo_boundary),
                                  ENTRY(halo_free),     ENTRY(halo_move),
                                  ENTRY(halo_exchange), ENTRY(window_open),
                                  ENTRY(window_free),   ENTRY(window_access),
                                  ENTRY(window_flush),  ENTRY(window_fence),
                                  ENTRY(window_take),   {0}};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "accrue._core", .m_size = -1,
                                     .m_methods = functions};
    if (!arguments_load() || PyType_Ready(&part_type) != 0)
        return NULL;
    error = PyErr_NewExceptionWithDoc("accrue.Error",
                                      "A call failed. `error_class` is MPI's class for the cause.",
                                      PyExc_RuntimeError, NULL);
    PyObject *module = error ? PyModule_Create(&definition) : NULL;
    if (module && (PyObject_SetAttrString(module, "Error", error) != 0 ||
                   PyModule_AddStringConstant(module, "VERSION", ACCRUE_VERSION) != 0))
        Py_CLEAR(module);
    return module;
}
