/* Checks mpi4py's objects, buffers and integers, and finds the datatypes of arrays. */
#include "python/arguments.h"

#include <dlfcn.h>

/* ---- mpi4py ----
 *
 * Where its objects keep their handles is asked at run time, so that a build needs none of its
 * headers, and works with any release. */

enum { COMM, INFO, OP, WIN, STATUS, CLASSES };

static struct class
{
    const char *name;
    PyObject *type;
    Py_ssize_t offset;
} classes[CLASSES] = {
    {.name = "Comm"}, {.name = "Info"}, {.name = "Op"}, {.name = "Win"}, {.name = "Status"}};

static bool class_load(struct class *class, PyObject *mpi)
{
    class->type = PyObject_GetAttrString(mpi, class->name);
    PyObject *sample = class->type ? PyObject_CallNoArgs(class->type) : NULL;
    PyObject *address = sample ? PyObject_CallMethod(mpi, "_addressof", "O", sample) : NULL;
    if (address)
        class->offset = (char *)PyLong_AsVoidPtr(address) - (char *)sample;
    Py_XDECREF(address);
    Py_XDECREF(sample);
    return !PyErr_Occurred();
}

/* The file of the MPI that a loaded object was linked with. */
static const char *mpi_behind(const char *path)
{
    Dl_info found = {0};
    void *object = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    const void *symbol = object ? dlsym(object, "PMPI_Initialized") : NULL;
    if (!symbol)
        symbol = dlsym(RTLD_DEFAULT, "PMPI_Initialized");
    return symbol && dladdr(symbol, &found) ? found.dli_fname : "no MPI";
}

static bool mpis_match(PyObject *mpi)
{
    Dl_info own = {0};
    PyObject *file = PyModule_GetFilenameObject(mpi);
    const char *path = file ? PyUnicode_AsUTF8(file) : NULL;
    if (path && dladdr(classes, &own) && strcmp(mpi_behind(own.dli_fname), mpi_behind(path)) != 0)
        PyErr_Format(PyExc_ImportError,
                     "accrue was built for %s, but mpi4py uses %s: build it again, with "
                     "pip install --force-reinstall --no-cache-dir --no-deps",
                     mpi_behind(own.dli_fname), mpi_behind(path));
    Py_XDECREF(file);
    return !PyErr_Occurred();
}

bool arguments_load(void)
{
    PyObject *mpi = PyImport_ImportModule("mpi4py.MPI");
    bool is_loaded = mpi && mpis_match(mpi);
    for (int i = 0; is_loaded && i < CLASSES; i++)
        is_loaded = class_load(&classes[i], mpi);
    Py_XDECREF(mpi);
    return is_loaded;
}

static int handle_find(PyObject *object, int which, void *address)
{
    const struct class *class = &classes[which];
    if (!PyObject_TypeCheck(object, (PyTypeObject *)class->type)) {
        PyErr_Format(PyExc_TypeError, "expected an MPI.%s, not %s", class->name,
                     Py_TYPE(object)->tp_name);
        return 0;
    }
    const char *handle = (char *)object + class->offset;
    memcpy(address, (const void *)&handle, sizeof handle);
    return 1;
}

int to_comm(PyObject *object, void *comm)
{
    return handle_find(object, COMM, comm);
}

int to_info(PyObject *object, void *info)
{
    return handle_find(object, INFO, info);
}

int to_op(PyObject *object, void *op)
{
    return handle_find(object, OP, op);
}

int to_win(PyObject *object, void *win)
{
    return handle_find(object, WIN, win);
}

int to_status(PyObject *object, void *status)
{
    *(MPI_Status **)status = MPI_STATUS_IGNORE;
    return object == Py_None || handle_find(object, STATUS, status);
}

/* ---- Formats ---- */

/* Without the mark for this machine's byte order. */
static const char *format_bare(const char *format)
{
    return !format ? "B"
                   : format + (*format == '@' || *format == '=' ||
                               *format == (PY_LITTLE_ENDIAN ? '<' : '>'));
}

static bool format_is(const char *bare, const char *letters)
{
    return bare[0] && !bare[1] && strchr(letters, bare[0]);
}

/* The predefined type for one of the struct module's formats, or MPI_DATATYPE_NULL. */
static MPI_Datatype format_type(const char *format, Py_ssize_t size)
{
    const char *bare = format_bare(format);
    const bool is_complex = bare[0] == 'Z';
    if (format_is(bare + is_complex, "d"))
        return is_complex ? MPI_C_DOUBLE_COMPLEX : MPI_DOUBLE;
    if (format_is(bare + is_complex, "f"))
        return is_complex ? MPI_C_FLOAT_COMPLEX : MPI_FLOAT;
    if (format_is(bare + is_complex, "g"))
        return is_complex ? MPI_C_LONG_DOUBLE_COMPLEX : MPI_LONG_DOUBLE;
    if (format_is(bare, "bhilqn"))
        return size == 1   ? MPI_INT8_T
               : size == 2 ? MPI_INT16_T
               : size == 4 ? MPI_INT32_T
                           : MPI_INT64_T;
    if (format_is(bare, "BHILQN"))
        return size == 1   ? MPI_UINT8_T
               : size == 2 ? MPI_UINT16_T
               : size == 4 ? MPI_UINT32_T
                           : MPI_UINT64_T;
    return format_is(bare, "?") ? MPI_C_BOOL : MPI_DATATYPE_NULL;
}

/* ---- Arrays ---- */

enum { AXES_MAX = 8, KEPT_MAX = 64 };

/* A row's datatype is kept, since making one costs more than a short call. None is ever replaced,
   as another thread may be about to use it. */
static struct kept_entry {
    MPI_Datatype value, entry;
    int ndim;
    Py_ssize_t shape[AXES_MAX], strides[AXES_MAX];
} kept[KEPT_MAX];
static int kept_count;

static int kept_free(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)value, (void)extra;
    while (kept_count > 0)
        MPI_Type_free(&kept[--kept_count].entry);
    return MPI_Comm_free_keyval(&key);
}

static bool kept_matches(const struct kept_entry *old, const struct array *array)
{
    const Py_buffer *view = &array->view;
    bool matches = old->value == array->value && old->ndim == view->ndim;
    for (int d = 0; matches && d < view->ndim; d++)
        matches =
            old->strides[d] == view->strides[d] && (d == 0 || old->shape[d] == view->shape[d]);
    return matches;
}

static void kept_add(struct array *array)
{
    const Py_buffer *view = &array->view;
    int key;
    array->owns_entry = kept_count == KEPT_MAX || view->ndim > AXES_MAX;
    if (array->owns_entry)
        return;
    if (kept_count == 0 &&
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, kept_free, &key, NULL) == MPI_SUCCESS)
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    struct kept_entry *added = &kept[kept_count++];
    *added = (struct kept_entry){.value = array->value, .entry = array->entry, .ndim = view->ndim};
    memcpy(added->shape, view->shape, (size_t)view->ndim * sizeof *view->shape);
    memcpy(added->strides, view->strides, (size_t)view->ndim * sizeof *view->strides);
}

static bool array_make_entry(struct array *array, const char *name)
{
    const Py_buffer *view = &array->view;
    int has_begun = 0, has_ended = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    if (!has_begun || has_ended || array->width > INT_MAX) {
        PyErr_Format(PyExc_ValueError,
                     array->width > INT_MAX
                         ? "a row of %s has over 2^31 - 1 values"
                         : "%s is used before MPI has begun, or after it has ended",
                     name);
        return false;
    }
    MPI_Datatype inner = array->value;
    for (int d = view->ndim - 1; d >= 0; d--) {
        if (d > 0)
            MPI_Type_create_hvector((int)view->shape[d], 1, view->strides[d], inner, &array->entry);
        else
            MPI_Type_create_resized(inner, 0, view->strides[0], &array->entry);
        if (inner != array->value)
            MPI_Type_free(&inner);
        inner = array->entry;
    }
    MPI_Type_commit(&array->entry);
    kept_add(array);
    return true;
}

static bool array_check(const struct array *array, const char *name, int flags)
{
    const Py_buffer *view = &array->view;
    if (array->value == MPI_DATATYPE_NULL)
        PyErr_Format(PyExc_TypeError, "%s has the format '%s', which is not a number that MPI has",
                     name, view->format);
    else if (flags & ARRAY_WRITTEN && view->readonly)
        PyErr_Format(PyExc_ValueError, "%s is read-only", name);
    for (int d = 0; flags & ARRAY_WRITTEN && d < view->ndim && view->len > 0; d++)
        if (view->shape[d] > 1 && llabs(view->strides[d]) < view->itemsize)
            PyErr_Format(PyExc_ValueError, "the values of %s overlap along axis %d", name, d);
    return !PyErr_Occurred();
}

bool array_open(struct array *array, PyObject *object, const char *name, int flags)
{
    const Py_buffer *view = &array->view;
    if (!PyObject_CheckBuffer(object)) {
        PyErr_Format(PyExc_TypeError, "%s is a %s, not an array", name, Py_TYPE(object)->tp_name);
        return false;
    }
    if (PyObject_GetBuffer(object, &array->view, PyBUF_RECORDS_RO) != 0)
        return false;
    array->base = view->buf;
    array->entry = array->value = format_type(view->format, view->itemsize);
    array->width = 1;
    if (!array_check(array, name, flags))
        return false;
    if ((flags & ARRAY_FLAT || view->ndim <= 1) &&
        (view->len == 0 || PyBuffer_IsContiguous(view, 'C'))) {
        array->rows = view->len / view->itemsize;
        return true;
    }
    array->rows = view->shape[0];
    for (int d = 1; d < view->ndim; d++)
        array->width *= view->shape[d];
    for (int i = 0; i < kept_count; i++) {
        if (kept_matches(&kept[i], array)) {
            array->entry = kept[i].entry;
            return true;
        }
    }
    return array_make_entry(array, name);
}

void array_close(struct array *array)
{
    if (array->owns_entry)
        MPI_Type_free(&array->entry);
    if (array->view.obj)
        PyBuffer_Release(&array->view);
}

/* ---- Integers ---- */

/* False if it is too large for any. */
static bool integer_load(const char *from, Py_ssize_t size, bool is_signed, int64_t *value)
{
    uint64_t bits = 0;
    const int spare = 64 - 8 * (int)size;
    memcpy((char *)&bits + (PY_LITTLE_ENDIAN ? 0 : 8 - size), from, (size_t)size);
    *value = is_signed ? (int64_t)(bits << spare) >> spare : (int64_t)bits;
    return is_signed || *value >= 0;
}

static PyObject *integers_convert(const Py_buffer *view, const char *name, Py_ssize_t size)
{
    const char *bare = format_bare(view->format);
    const bool is_signed = format_is(bare, "bhilqn");
    const Py_ssize_t count = view->len / view->itemsize;
    if (count > 0 && !is_signed && !format_is(bare, "BHILQN?"))
        return PyErr_Format(PyExc_TypeError, "%s has the format '%s', but must hold integers", name,
                            bare);
    if (count > INT_MAX)
        return PyErr_Format(PyExc_ValueError, "%s has over 2^31 - 1 values", name);
    PyObject *result = PyByteArray_FromStringAndSize(NULL, count * size);
    for (Py_ssize_t i = 0; result && i < count; i++) {
        int64_t value;
        const char *from = (const char *)view->buf + i * view->itemsize;
        const bool fits = view->itemsize == 8
                              ? integer_load(from, 8, is_signed, &value)
                              : integer_load(from, view->itemsize, is_signed, &value);
        const int32_t narrow = (int32_t)value;
        if (!fits || (size == sizeof narrow && narrow != value)) {
            Py_DECREF(result);
            return PyErr_Format(PyExc_OverflowError, "%s[%zd] does not fit in %zd bits", name, i,
                                8 * size);
        }
        if (size == sizeof narrow)
            memcpy(PyByteArray_AS_STRING(result) + i * size, &narrow, sizeof narrow);
        else
            memcpy(PyByteArray_AS_STRING(result) + i * size, &value, sizeof value);
    }
    return result;
}

PyObject *integers(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *values;
    const char *name;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "Osn", &values, &name, &size))
        return NULL;
    PyObject *dense = PyMemoryView_GetContiguous(values, PyBUF_READ, 'C');
    PyObject *result =
        dense ? integers_convert(PyMemoryView_GET_BUFFER(dense), name, size == 4 ? 4 : 8) : NULL;
    Py_XDECREF(dense);
    return result;
}
