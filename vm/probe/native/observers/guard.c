#include "guard.h"

/* Costs are in units of about a tenth of a nanosecond, which is what comparing one item of a list takes. */
enum { CHECK_COST = 25, PAIR_COST = 5, REFERENT_COST = 15, BUFFER_COST = 150, QUICK_LIMIT = 250 };
/* The lengths of this many containers are quick checks, even if their items are not. */
enum { MOST_QUICK_CHECKS = 6 };

/* In words, within a class. */
enum { BASIC_SIZE = 4, ITEM_SIZE = 5, WEAK_LIST_OFFSET = 26 };

PyTypeObject *guard_type;

/* Comparing. */

typedef struct {
    void **next, **end;
} Cursor;

static int compare_referent(PyObject *referent, void *argument)
{
    Cursor *cursor = argument;
    return cursor->next == cursor->end || *cursor->next++ != referent;
}

static bool referents_hold(const Check *check)
{
    if ((PyObject *)Py_TYPE(check->holder) != check->class)
        return false;
    Cursor cursor = {check->parts.items, check->parts.items + check->parts.count};
    return !((traverseproc)check->function)(check->holder, compare_referent, &cursor) && cursor.next == cursor.end;
}

/* Keys that instances share are only ever added to, so a key's index among them stays. */
static void find_shared_key(Check *check)
{
    DictKeys *keys = ((Dict *)check->holder)->keys;
    for (Py_ssize_t index = 0; index < keys->entry_count; index++) {
        if (dict_entries(keys)[2 * index] == check->key) {
            check->shared_keys = keys;
            check->number = index;
        }
    }
}

PyObject *entry_now(Check *check)
{
    const Dict *dict = (Dict *)check->holder;
    if (PyUnicode_CheckExact(check->key)) {
        PyObject *const *place = dict_place_with_hint(check->holder, check->key, &check->hint);
        check->log2_size = place && *place ? dict->keys->log2_size : 0;
        if (place)
            return *place;
    }
    PyObject *found = PyDict_GetItemWithError(check->holder, check->key);
    if (!found)
        PyErr_Clear();
    /* Only the place of a value that is there is sure to lie within this instance's array. */
    else if (dict->values && !check->shared_keys)
        find_shared_key(check);
    return found;
}

static inline PyObject *index_now(const Check *check)
{
    Py_ssize_t length = Py_SIZE(check->holder), index = check->number + (check->number < 0 ? length : 0);
    return 0 <= index && index < length ? list_items(check->holder)[index] : NULL;
}

/* A new reference, or NULL with no exception for a slot that is empty. */
static inline PyObject *getter_now(const Check *check)
{
    PyObject *found = ((descrgetfunc)check->function)(check->key, check->holder, check->class);
    if (UNLIKELY(!found))
        PyErr_Clear();
    return found;
}

static bool getter_holds(const Check *check)
{
    if ((PyObject *)Py_TYPE(check->holder) != check->class)
        return false;
    PyObject *found = getter_now(check);
    Py_XDECREF(found);
    return found == check->expected;
}

static Py_ssize_t size_now(PyObject *holder)
{
    return PyList_Check(holder) ? Py_SIZE(holder) : PyDict_Check(holder) ? dict_length(holder) : PyObject_Size(holder);
}

/* Compares the cells from one dimension inwards with `*expected`, and moves that past them. */
static bool cells_hold(const Py_buffer *view, const char *cells, int dimension, const char **expected)
{
    bool is_run = dimension == view->ndim - 1 && view->strides[dimension] == view->itemsize;
    if (dimension == view->ndim || is_run) {
        size_t length = view->itemsize * (is_run ? view->shape[dimension] : 1);
        *expected += length;
        return !memcmp(cells, *expected - length, length);
    }
    for (Py_ssize_t index = 0; index < view->shape[dimension]; index++)
        if (!cells_hold(view, cells + index * view->strides[dimension], dimension + 1, expected))
            return false;
    return true;
}

static Py_ssize_t shape_hash(const Py_buffer *view)
{
    size_t hash = view->itemsize;
    for (int dimension = 0; view->shape && dimension < view->ndim; dimension++)
        hash = hash * 1000003 + view->shape[dimension];
    return hash;
}

/* The buffer is asked for each time, because holding it would keep the program from resizing it. */
static bool bytes_hold(const Check *check)
{
    Py_buffer view;
    if ((PyObject *)Py_TYPE(check->holder) != check->class)
        return false;
    if (PyObject_GetBuffer(check->holder, &view, PyBUF_STRIDES) < 0) {
        PyErr_Clear();
        return false;
    }
    const char *expected = PyBytes_AsString(check->expected);
    bool holds = view.len == Py_SIZE(check->expected) && shape_hash(&view) == check->number;
    if (holds && view.len) {
        bool is_flat = PyBuffer_IsContiguous(&view, 'C');
        holds = is_flat ? !memcmp(view.buf, expected, view.len) : cells_hold(&view, view.buf, 0, &expected);
    }
    PyBuffer_Release(&view);
    return holds;
}

bool check_holds_slowly(Check *check)
{
    PyObject *holder = check->holder, **parts = (PyObject **)check->parts.items;
    switch (check->kind) {
    case INDEX:
        return index_now(check) == check->expected;
    case GETTER:
        return getter_holds(check);
    case SIZE:
        return size_now(holder) == check->number;
    case ITEMS:
        return Py_SIZE(holder) == check->number && same_addresses(list_items(holder), parts, check->parts.count);
    case PAIRS:
        return dict_length(holder) == check->number && dict_begins_with(holder, parts, check->parts.count);
    case REFERENTS:
        return referents_hold(check);
    default:
        return bytes_hold(check);
    }
}

/* Building. */

static void release_object(void *object)
{
    Py_DECREF((PyObject *)object);
}

static void check_free(void *argument)
{
    Check *check = argument;
    vector_clear(&check->parts, release_object);
    Py_DECREF(check->holder);
    Py_DECREF(check->class);
    Py_XDECREF(check->key);
    Py_XDECREF(check->expected);
    free(check);
}

/* A cost of zero makes it a quick check in any case. */
static Check *add_check(Guard *self, CheckKind kind, PyObject *holder, size_t cost)
{
    bool is_quick = !cost || self->quick_cost + CHECK_COST + cost <= QUICK_LIMIT;
    Check *check = allocate_zeroed(sizeof(Check));
    if (!check || vector_append(is_quick ? &self->quick : &self->bulk, check) < 0) {
        free(check);
        return NULL;
    }
    self->quick_cost += is_quick ? CHECK_COST + cost : 0;
    *check = (Check){kind, Py_NewRef(holder), Py_NewRef((PyObject *)Py_TYPE(holder))};
    return check;
}

static int keep_part(PyObject *part, void *parts)
{
    if (vector_append(parts, part) < 0)
        return -1;
    Py_INCREF(part);
    return 0;
}

static int count_part(PyObject *part, void *count)
{
    ++*(size_t *)count;
    return 0;
}

/* Whether `size_now` can measure it with no call to the program's code. */
static bool has_plain_size(PyObject *holder)
{
    bool is_built_in = PyType_GetFlags(Py_TYPE(holder)) & Py_TPFLAGS_IMMUTABLETYPE;
    return PyList_Check(holder) || PyDict_Check(holder) || PySet_CheckExact(holder) || PyByteArray_CheckExact(holder)
           || (is_built_in && PyType_GetSlot(Py_TYPE(holder), Py_sq_inplace_concat)); /* A deque, or an `array`. */
}

static int add_size_check(Guard *self, PyObject *holder)
{
    Check *check = add_check(self, SIZE, holder, 0);
    return check && (check->number = size_now(holder)) >= 0 ? 0 : -1;
}

/* A container that is too large to compare at every event has its length compared there instead. */
static Check *add_container_check(Guard *self, CheckKind kind, PyObject *holder, size_t cost)
{
    size_t bulk_count = self->bulk.count;
    Check *check = add_check(self, kind, holder, cost + 1);
    bool needs_size = self->bulk.count > bulk_count && self->quick.count < MOST_QUICK_CHECKS && has_plain_size(holder);
    return check && needs_size && add_size_check(self, holder) < 0 ? NULL : check;
}

static int add_items(Guard *self, PyObject *list, Py_ssize_t most)
{
    Py_ssize_t count = Py_MIN(Py_SIZE(list), most);
    Check *check = add_container_check(self, ITEMS, list, count);
    if (!check)
        return -1;
    check->number = Py_SIZE(list);
    for (Py_ssize_t index = 0; index < count; index++)
        if (keep_part(list_items(list)[index], &check->parts) < 0)
            return -1;
    return 0;
}

static int add_pairs(Guard *self, PyObject *dict, Py_ssize_t most)
{
    Check *check = add_container_check(self, PAIRS, dict, PAIR_COST * Py_MIN(dict_length(dict), most));
    if (!check)
        return -1;
    check->number = dict_length(dict);
    PyObject *key, *value;
    for (Py_ssize_t place = 0; most-- && PyDict_Next(dict, &place, &key, &value);)
        if (keep_part(key, &check->parts) < 0 || keep_part(value, &check->parts) < 0)
            return -1;
    return 0;
}

/* Whether it is an instance that keeps all of its attributes in a dict at the usual place. */
static bool is_plain_instance(PyObject *holder)
{
    const Py_ssize_t *class = (Py_ssize_t *)Py_TYPE(holder);
    size_t fields = class[BASIC_SIZE] - (class[WEAK_LIST_OFFSET] > 0) * sizeof(void *);
    return PyType_GetFlags(Py_TYPE(holder)) & MANAGED_DICT_FLAG && fields == sizeof(PyObject) && !class[ITEM_SIZE]
           && managed_dict(holder);
}

/* The dict itself is added separately. */
static int add_instance(Guard *self, PyObject *holder, size_t cost)
{
    Check *check = add_check(self, INSTANCE, holder, cost);
    if (check)
        check->expected = Py_NewRef(managed_dict(holder));
    return check ? 0 : -1;
}

static int add_referents(Guard *self, PyObject *holder)
{
    if (is_plain_instance(holder))
        return add_instance(self, holder, 1);
    /* A class's dict is added by itself, and a built-in class must not be traversed. */
    bool has_referents = PyType_GetFlags(Py_TYPE(holder)) & Py_TPFLAGS_HAVE_GC && !PyType_Check(holder);
    traverseproc traverse = has_referents ? PyType_GetSlot(Py_TYPE(holder), Py_tp_traverse) : NULL;
    if (!traverse)
        return 0;
    size_t count = 0;
    traverse(holder, count_part, &count);
    Check *check = add_container_check(self, REFERENTS, holder, REFERENT_COST * count);
    if (!check)
        return -1;
    check->function = traverse;
    return traverse(holder, keep_part, &check->parts);
}

static PyObject *add_holder(Guard *self, PyObject *arguments)
{
    PyObject *holder;
    Py_ssize_t most;
    if (!PyArg_ParseTuple(arguments, "On", &holder, &most))
        return NULL;
    if ((PyList_Check(holder) && add_items(self, holder, most) < 0)
        || (PyDict_Check(holder) && add_pairs(self, holder, most) < 0))
        return NULL;
    bool is_done = PyList_CheckExact(holder) || PyDict_CheckExact(holder) || PyTuple_CheckExact(holder)
                   || PyFrozenSet_CheckExact(holder);
    return none_unless_failed(!is_done && add_referents(self, holder) < 0);
}

static PyObject *add_bytes(Guard *self, PyObject *arguments)
{
    PyObject *owner, *data;
    Py_buffer view;
    if (!PyArg_ParseTuple(arguments, "OS", &owner, &data))
        return NULL;
    if (PyObject_GetBuffer(owner, &view, PyBUF_STRIDES) < 0) {
        PyErr_Clear();
        Py_RETURN_FALSE;
    }
    Py_ssize_t shape = shape_hash(&view);
    PyBuffer_Release(&view);
    Check *check = add_container_check(self, BYTES, owner, BUFFER_COST + Py_SIZE(data) / sizeof(void *));
    if (check) {
        check->expected = Py_NewRef(data);
        check->number = shape;
    }
    return check ? Py_NewRef(Py_True) : NULL;
}

static PyObject *add_size(Guard *self, PyObject *holder)
{
    return none_unless_failed(has_plain_size(holder) && add_size_check(self, holder) < 0);
}

static PyObject *add_entry(Guard *self, PyObject *arguments)
{
    PyObject *dict, *key;
    if (!PyArg_ParseTuple(arguments, "O!O", &PyDict_Type, &dict, &key) || PyObject_Hash(key) == -1)
        return NULL;
    Check *check = add_check(self, ENTRY, dict, 0);
    if (check) {
        check->key = Py_NewRef(key);
        check->expected = Py_XNewRef(entry_now(check));
    }
    return none_unless_failed(!check);
}

static PyObject *add_index(Guard *self, PyObject *arguments)
{
    PyObject *list;
    Py_ssize_t index;
    if (!PyArg_ParseTuple(arguments, "O!n", &PyList_Type, &list, &index))
        return NULL;
    Check *check = add_check(self, INDEX, list, 0);
    if (check) {
        check->number = index;
        check->expected = Py_XNewRef(index_now(check));
    }
    return none_unless_failed(!check);
}

static PyObject *add_getter(Guard *self, PyObject *arguments)
{
    PyObject *holder, *descriptor;
    if (!PyArg_ParseTuple(arguments, "OO", &holder, &descriptor))
        return NULL;
    if (!Py_IS_TYPE(descriptor, &PyMemberDescr_Type) && !Py_IS_TYPE(descriptor, &PyGetSetDescr_Type))
        return PyErr_Format(PyExc_TypeError, "the descriptor must be one that is written in C");
    if (is_plain_instance(holder))
        return none_unless_failed(add_instance(self, holder, 0) < 0);
    Check *check = add_check(self, GETTER, holder, 0);
    if (check) {
        check->key = Py_NewRef(descriptor);
        check->function = PyType_GetSlot(Py_TYPE(descriptor), Py_tp_descr_get);
        check->expected = getter_now(check);
    }
    return none_unless_failed(!check);
}

static PyObject *add_variable(Guard *self, PyObject *arguments)
{
    PyObject *frame, *name, *variables;
    Py_ssize_t index;
    if (!PyArg_ParseTuple(arguments, "O!nUO!", frame_type, &frame, &index, &name, &PyDict_Type, &variables))
        return NULL;
    Check *check = add_check(self, VARIABLE, frame, 0);
    if (check) {
        check->number = index;
        check->expected = Py_XNewRef(PyDict_GetItem(variables, name));
    }
    return none_unless_failed(!check);
}

static PyObject *add_test(Guard *self, PyObject *test)
{
    return none_unless_failed(keep_part(test, &self->tests) < 0);
}

static PyObject *holds(Guard *self, PyObject *running)
{
    bool is_intact = checks_hold(&self->quick, running) && checks_hold(&self->bulk, running);
    for (size_t index = 0; is_intact && index < self->tests.count; index++) {
        PyObject *result = PyObject_CallNoArgs(self->tests.items[index]);
        is_intact = result == Py_True;
        if (discard(result) < 0)
            return NULL;
    }
    return PyBool_FromLong(is_intact);
}

static PyObject *is_large(Guard *self, PyObject *unused)
{
    return PyBool_FromLong(guard_is_large(self));
}

static void guard_free(Guard *self)
{
    vector_clear(&self->quick, check_free);
    vector_clear(&self->bulk, check_free);
    vector_clear(&self->tests, release_object);
    PyObject_Free(self);
    Py_DECREF((PyObject *)guard_type);
}

static PyMethodDef methods[] = {
    METHOD(add_holder, METH_VARARGS),   METHOD(add_bytes, METH_VARARGS),
    METHOD(add_size, METH_O),           METHOD(add_entry, METH_VARARGS),
    METHOD(add_index, METH_VARARGS),    METHOD(add_getter, METH_VARARGS),
    METHOD(add_variable, METH_VARARGS), METHOD(add_test, METH_O),
    METHOD(holds, METH_O),              METHOD(is_large, METH_NOARGS),
    {NULL},
};

PyType_Spec guard_spec = {
    .name = "_langdebug_probe.Guard",
    .basicsize = sizeof(Guard),
    .flags = Py_TPFLAGS_IMMUTABLETYPE,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, guard_free}, {Py_tp_methods, methods}, {0}},
};
