/* Python's objects as the C calls want them. All of it needs the GIL, and a failure sets an
 * exception. */
#ifndef ACCRUE_PYTHON_ARGUMENTS_H
#define ACCRUE_PYTHON_ARGUMENTS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <accrue.h>
#include <stdbool.h>

/* Learns about mpi4py's objects, and refuses one that runs on another MPI. */
bool arguments_load(void);

/* Converters for PyArg_ParseTuple. Each gives the address of the handle inside an object of
   mpi4py's, and the last takes None as well. */
int to_comm(PyObject *object, void *comm);
int to_info(PyObject *object, void *info);
int to_op(PyObject *object, void *op);
int to_win(PyObject *object, void *win);
int to_status(PyObject *object, void *status);

/* A buffer as `rows` of an `entry`, each of `width` values. All zeros is none. */
struct array {
    Py_buffer view;
    void *base;
    MPI_Count rows, width;
    MPI_Datatype value, entry;
    bool owns_entry;
};

enum array_flags {
    ARRAY_WRITTEN = 1,
    ARRAY_FLAT = 2, /* its rows do not matter, so one that is contiguous is a count of values */
};

/* Even after a failure, it is to be closed. */
bool array_open(struct array *array, PyObject *object, const char *name, int flags);
void array_close(struct array *array);

/* integers(values, name, size): a bytearray of them, with `size` 4 or 8 bytes each. */
PyObject *integers(PyObject *module, PyObject *arguments);

#endif
