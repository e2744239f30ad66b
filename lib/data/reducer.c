/* Checks an op against a datatype, and sends data to its kernel or to MPI. */
#include "data/reducer.h"

#include "data/basic.h"
#include "data/reduce_local.h"
#include "host/objects.h"

#define OP_NAME(name) "MPI_" #name,
static const char *const op_names[] = {OPS(OP_NAME)};

/* OP_COUNT for any other handle. */
static enum op op_from_handle(MPI_Op handle)
{
#define OP_MATCH(name)                                                                             \
    if (handle == MPI_##name)                                                                      \
        return OP_##name;
    OPS(OP_MATCH)
    return OP_COUNT;
}

__attribute__((cold)) static int reducer_refuse(enum op op, const struct layout *layout)
{
    if (!layout->basic)
        return error_set(MPI_ERR_TYPE,
                         "op is %s, which needs a datatype built from one predefined type, "
                         "but the datatype mixes several",
                         op_names[op]);
    return error_set(MPI_ERR_OP, "op is %s, which is not defined for %s", op_names[op],
                     basic_name(layout->basic));
}

static int reducer_init_user(struct reducer *reducer, MPI_Op op, MPI_Datatype type,
                             const struct layout *layout)
{
    if (op == MPI_OP_NULL || op == MPI_NO_OP)
        return error_set(MPI_ERR_OP, "op is %s, which reduces nothing",
                         op == MPI_NO_OP ? "MPI_NO_OP" : "MPI_OP_NULL");
    *reducer = (struct reducer){.needs_mpi = true,
                                .unit = max64(layout->size, 1),
                                .op = op,
                                .type = layout->predefined ? MPI_DATATYPE_NULL : type};
    return MPI_SUCCESS;
}

/* Some MPIs refuse quadruple precision, and others take it for long double. */
static bool mpi_can_reduce(enum value value)
{
    return value != VALUE_QUAD && value != VALUE_QUAD_COMPLEX;
}

int reducer_init(struct reducer *reducer, MPI_Op op, MPI_Datatype type, const struct layout *layout,
                 bool prefer_mpi)
{
    const enum op index = op_from_handle(op);
    if (unlikely(index == OP_COUNT))
        return reducer_init_user(reducer, op, type, layout);
    if (unlikely(!(layout->ops >> index & 1)))
        return reducer_refuse(index, layout);
    /* An empty type takes any op, and has no basic type to go by. */
    const bool copies = index == OP_REPLACE || layout->size == 0;
    const int code = kernel_code(layout->value, copies ? OP_REPLACE : index);
    const struct kernel *kernel = kernel_table[code];
    *reducer = (struct reducer){.needs_mpi = prefer_mpi && !copies && mpi_can_reduce(layout->value),
                                .replaces = index == OP_REPLACE,
                                .code = code,
                                .kernel = kernel,
                                .unit = copies ? 1 : layout->basic->size,
                                .op = op};
    return MPI_SUCCESS;
}

/* MPI_Type_dup would not do: the op must see the user's own handle, which stays valid for as long
   as another type is built on it. */
int reducer_keep(struct reducer *reducer)
{
    if (likely(reducer->kernel))
        return MPI_SUCCESS;
    TRY(op_hold(reducer->op));
    reducer->is_kept = true;
    reducer->keeper = MPI_DATATYPE_NULL;
    if (reducer->type == MPI_DATATYPE_NULL)
        return MPI_SUCCESS;
    const int code = CHECK_MPI(MPI_Type_contiguous(1, reducer->type, &reducer->keeper));
    if (code != MPI_SUCCESS)
        reducer_drop(reducer);
    return code;
}

void reducer_drop(struct reducer *reducer)
{
    if (likely(!reducer->is_kept))
        return;
    reducer->is_kept = false;
    if (reducer->keeper != MPI_DATATYPE_NULL)
        (void)CHECK_MPI(MPI_Type_free(&reducer->keeper));
    op_release(reducer->op);
}

int reducer_apply(const struct reducer *reducer, const struct view *view, int64_t from,
                  const char *data, int64_t bytes)
{
    if (unlikely(reducer->needs_mpi))
        return reducer->kernel ? reduce_local_values(reducer->op, view, from, data, bytes)
                               : reduce_local_elements(reducer, view, from, data, bytes);
    struct shape levels[BOX_AXES];
    shape_reduce(view_shape(view, reducer_shape(reducer, view->layout), levels), view->base, from,
                 data, bytes, reducer->kernel);
    return MPI_SUCCESS;
}

/* A user op needs a whole element, so the buffer's own values stand in for those that never came,
   and are put back afterwards. Part of a basic value has no meaning, and changes nothing. */
int reducer_apply_partly(const struct reducer *reducer, const struct view *view, int64_t from,
                         char *data, int64_t bytes)
{
    if (reducer->kernel)
        return MPI_SUCCESS;
    const int64_t missing = reducer->unit - bytes;
    view_pack(view, from + bytes, data + bytes, missing);
    const int code = reducer_apply(reducer, view, from, data, reducer->unit);
    struct shape levels[BOX_AXES];
    shape_reduce(view_shape(view, view->layout->shape, levels), view->base, from + bytes,
                 data + bytes, missing, &copy_kernel);
    return code;
}
