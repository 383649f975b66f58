/* Reads an object's label and items. ../../plugins/recording/kinds.py decides how, once for each class.
 *
 * The items of containers and instances are read here. Any other object is shown as text that Python makes, which is
 * slow, so such an object has a witness: a hash of the memory that its text depends on. Python is asked again only when
 * the witness has changed. An array has no witness, because its data can be anywhere.
 */

#include "recorder.h"

#include <structmember.h>

/* In words. */
enum { MEMBER_DEFINITION = 5, FUNCTION_NAME = 4, METHOD_FUNCTION = 2, VIEWED_DICT = 2 };
enum { BUILT_IN_DEFINITION = 2, WEAK_TARGET = 2, MOST_WITNESSED_WORDS = 32, MOST_LABELS = 20000 };

PyAPI_DATA(PyTypeObject) PyMethod_Type;
PyAPI_DATA(PyTypeObject) PyFunction_Type;

static PyObject *arguments_name, *qualified_name;

void kind_free(Kind *kind)
{
    for (size_t index = 0; index < kind->slot_count; index++)
        Py_DECREF(kind->slots[index].name);
    Py_DECREF(kind->label);
    Py_DECREF(kind->reader);
    free(kind);
}

/* The descriptors of the slots are not kept, because they would keep the class alive. */
static Kind *kind_new(PyTypeObject *type, PyObject *answer)
{
    int how, has_pairs, is_foreign;
    PyObject *label, *reader, *slots;
    if (!PyArg_ParseTuple(answer, "(iSpO)O!p", &how, &label, &has_pairs, &reader, &PyDict_Type, &slots, &is_foreign))
        return NULL;
    Kind *kind = allocate(sizeof(Kind) + PyDict_Size(slots) * sizeof(Slot));
    if (!kind)
        return NULL;
    *kind = (Kind){type, how, has_pairs, is_foreign, Py_NewRef(label), Py_NewRef(reader)};
    PyObject *name, *descriptor;
    for (Py_ssize_t place = 0; PyDict_Next(slots, &place, &name, &descriptor);) {
        const PyMemberDef *member = (PyMemberDef *)word_of(descriptor, MEMBER_DEFINITION);
        if (member->type == T_OBJECT_EX)
            kind->slots[kind->slot_count++] = (Slot){Py_NewRef(name), member->offset};
    }
    return kind;
}

static Kind *known_kind(Heap *heap, PyTypeObject *type)
{
    Kind **cached = cached_kind(heap, type);
    if (LIKELY(*cached && (*cached)->type == type))
        return *cached;
    Shadow *shadow = find_shadow(heap, (PyObject *)type);
    return shadow && shadow->role == CLASS_ROLE ? *cached = shadow->attached : NULL;
}

Kind *learn_kind(Recorder *self, Thread *thread, PyObject *value)
{
    if (!arguments_name
        && !((qualified_name = PyUnicode_InternFromString("__qualname__"))
             && (arguments_name = PyUnicode_InternFromString("args"))))
        return NULL;
    Kind *kind;
    /* While Python works, another thread can learn the same class, or give the object another. */
    while (!(kind = known_kind(&self->heap, Py_TYPE(value)))) {
        PyTypeObject *type = Py_TYPE(value);
        PyObject *answer = ask(self, thread, "classify", value, NULL);
        if (!answer)
            return NULL;
        bool is_wanted = type == Py_TYPE(value) && !known_kind(&self->heap, type);
        Shadow *shadow = is_wanted ? shadow_for(&self->heap, (PyObject *)type) : NULL;
        if (shadow && (shadow->attached = kind_new(type, answer)))
            shadow->role = CLASS_ROLE;
        Py_DECREF(answer);
        if (PyErr_Occurred())
            return NULL;
    }
    return kind;
}

static void read_array(Reading *reading, PyObject **values, Py_ssize_t length)
{
    reading->length = length;
    reading->values = values;
    reading->count = length < MOST_ITEMS ? length : MOST_ITEMS;
}

static inline void add_pair(Reading *reading, PyObject *key, PyObject *value)
{
    reading->length++;
    if (reading->count < MOST_VALUES) {
        reading->space[reading->count++] = key;
        reading->space[reading->count++] = value;
    }
}

static inline void read_instance(Reading *reading, const Kind *kind, PyObject *object)
{
    for (const Slot *slot = kind->slots; slot < kind->slots + kind->slot_count; slot++)
        if (*(PyObject **)((char *)object + slot->offset))
            add_pair(reading, slot->name, *(PyObject **)((char *)object + slot->offset));
    size_t room = MOST_VALUES - reading->count;
    reading->count += read_attributes(object, reading->space + reading->count, room, &reading->length);
}

/* As `read_namespace` in kinds.py. */
static bool is_data(PyObject *name, PyObject *value)
{
    const char *text = PyUnicode_CheckExact(name) ? ascii_of(name) : NULL;
    if (!PyUnicode_CheckExact(name) || (text && (!strncmp(text, "__", 2) || !strncmp(text, "_abc_", 5))))
        return false;
    return !word_of(Py_TYPE(value), TYPE_GETTER) && !PyType_Check(value) && !PyModule_Check(value);
}

static void read_namespace(Reading *reading, PyObject *object)
{
    PyObject *dict = (PyObject *)word_of(object, PyType_Check(object) ? TYPE_DICT : MODULE_DICT), *name, *value;
    for (Py_ssize_t place = 0; dict && PyDict_Next(dict, &place, &name, &value);)
        if (is_data(name, value))
            add_pair(reading, name, value);
}

ALWAYS_INLINE void read_items(Reading *reading, const Kind *kind, How how, PyObject *object)
{
    reading->values = reading->space;
    reading->length = reading->count = 0;
    switch (how) {
    case LIST:
        return read_array(reading, list_items(object), Py_SIZE(object));
    case TUPLE:
        return read_array(reading, tuple_items(object), Py_SIZE(object));
    case CELL:
        return read_array(reading, cell_contents(object), *cell_contents(object) != NULL);
    case DICT: case DEFAULT_DICT: case ORDERED_DICT:
        reading->length = dict_length(object);
        reading->count = (how == ORDERED_DICT ? read_ordered_dict : read_dict)(object, reading->space, MOST_VALUES);
        return;
    case SET:
        reading->length = word_of(object, SET_LENGTH);
        reading->count = read_set(object, reading->space, MOST_ITEMS);
        return;
    case DEQUE:
        reading->length = Py_SIZE(object);
        reading->count = read_deque(object, reading->space, MOST_ITEMS);
        return;
    case EXCEPTION:
        add_pair(reading, arguments_name, (PyObject *)word_of(object, EXCEPTION_ARGS) ?: Py_None);
        return read_instance(reading, kind, object);
    case INSTANCE:
        return read_instance(reading, kind, object);
    case NAMESPACE:
        return read_namespace(reading, object);
    default:
        return;
    }
}

/* What the label of a NAMED object depends on: up to two strings, or else a number. Zero if it depends on more. */
static uint64_t name_key(Heap *heap, PyObject *object, PyObject **names)
{
    names[0] = names[1] = NULL;
    if (PyCFunction_Check(object))
        return word_of(object, BUILT_IN_DEFINITION);
    if (PyWeakref_CheckRef(object)) {
        PyObject *target = (PyObject *)word_of(object, WEAK_TARGET);
        Shadow *class = target == Py_None ? NULL : find_shadow(heap, (PyObject *)Py_TYPE(target));
        return target == Py_None ? 1 : class && Py_REFCNT(target) ? class->tag : 0;
    }
    if (Py_IS_TYPE(object, &PyMethod_Type) && !Py_IS_TYPE(object = (PyObject *)word_of(object, METHOD_FUNCTION), &PyFunction_Type))
        return 0;
    /* What is left is a function or a generator of some kind, whose getter only reads a field. */
    if (!(names[0] = PyObject_GetAttr(object, qualified_name))) {
        PyErr_Clear();
        return 0;
    }
    Py_DECREF(names[0]);
    names[1] = Py_IS_TYPE(object, &PyFunction_Type) ? (PyObject *)word_of(object, FUNCTION_NAME) : names[0];
    bool is_plain = PyUnicode_CheckExact(names[0]) && PyUnicode_CheckExact(names[1]);
    return is_plain ? mix(mix(0, (uintptr_t)names[0]), (uintptr_t)names[1]) : 0;
}

static uint64_t hash_of_memory(const Kind *kind, PyObject *object)
{
    Reading reading;
    bool is_view = kind->has_pairs || Py_IS_TYPE(object, &PyDictKeys_Type) || Py_IS_TYPE(object, &PyDictValues_Type)
                   || Py_IS_TYPE(object, &PyDictItems_Type);
    PyObject *viewed = is_view ? (PyObject *)word_of(object, VIEWED_DICT) : NULL;
    if (viewed && PyDict_Check(viewed))
        read_items(&reading, kind, DICT, viewed);
    else
        read_items(&reading, kind, INSTANCE, object);
    uint64_t hash = reading.length;
    for (size_t index = 0; index < reading.count; index++)
        hash = mix(hash, (uintptr_t)reading.values[index]);
    /* A type with an allocator of its own may give an instance less than its basic size. */
    if (word_of(kind->type, TYPE_ALLOC) != (uintptr_t)PyType_GenericAlloc)
        return hash;
    size_t count = word_of(kind->type, TYPE_SIZE) / sizeof(void *);
    for (size_t index = 2; index < count && index < MOST_WITNESSED_WORDS; index++)
        if (index * sizeof(void *) != word_of(kind->type, TYPE_WEAK_LIST))
            hash = mix(hash, word_of(object, index));
    return hash;
}

/* Zero for an object whose label is its class's, or never changes. */
static inline uint64_t witness_of(Heap *heap, const Kind *kind, PyObject *object)
{
    PyObject *names[2], *factory;
    switch (kind->how) {
    case DEQUE:
        return Py_SIZE(kind->label) ? 0 : word_of(object, DEQUE_LIMIT) + 2;
    case DEFAULT_DICT:
        factory = (PyObject *)word_of(object, DEFAULT_FACTORY);
        return factory ? mix((uintptr_t)factory, find_shadow(heap, factory) ? find_shadow(heap, factory)->tag : 0) : 1;
    case NAMED:
        return name_key(heap, object, names);
    case WATCHED:
        return hash_of_memory(kind, object);
    default:
        return 0;
    }
}

bool is_unchanged(Recorder *self, const Shadow *shadow)
{
    PyObject *object = shadow->object;
    const Kind *kind = shadow->type == Py_TYPE(object) ? known_kind(&self->heap, shadow->type) : NULL;
    if (!kind || kind->how == OPAQUE || witness_of(&self->heap, kind, object) != shadow->witness)
        return false;
    if (!is_read_natively(shadow->how))
        return true;
    Reading reading;
    read_items(&reading, kind, shadow->how, object);
    if (reading.length != shadow->length || reading.count != shadow->count)
        return is_being_sorted(shadow);
    for (size_t index = 0; index < reading.count; index++)
        if (!is_same_item(&self->heap, shadow->items[index], reading.values[index]))
            return false;
    return true;
}

static void release_object(void *object)
{
    Py_XDECREF((PyObject *)object);
}

void forget_labels(Recorder *self)
{
    table_clear(&self->labels, release_object);
    vector_clear(&self->named, release_object);
}

/* Many objects share the label of their name, factory or limit, and Python makes it only once. */
static uint64_t label_key(const Kind *kind, uint64_t witness)
{
    bool is_shared = witness && (kind->how == NAMED || kind->how == DEQUE || kind->how == DEFAULT_DICT);
    return is_shared ? mix(mix(0, (uintptr_t)kind), witness) | 1 : 0;
}

static int keep_label(Recorder *self, const Kind *kind, PyObject *object, const Reading *reading)
{
    PyObject *names[2] = {0};
    uint64_t key = label_key(kind, reading->witness);
    if (!key || table_get(&self->labels, key) || witness_of(&self->heap, kind, object) != reading->witness)
        return 0;
    if (self->labels.count > MOST_LABELS)
        forget_labels(self);
    if (kind->how == NAMED)
        name_key(&self->heap, object, names);
    if (vector_reserve(&self->named, 2) < 0 || table_set(&self->labels, key, reading->label) < 0)
        return -1;
    Py_INCREF(reading->label);
    vector_append(&self->named, Py_XNewRef(names[0]));
    return vector_append(&self->named, Py_XNewRef(names[1]));
}

static bool ends_with(PyObject *bytes, const char *ending)
{
    size_t size = strlen(ending);
    return (size_t)Py_SIZE(bytes) >= size && !memcmp(PyBytes_AsString(bytes) + Py_SIZE(bytes) - size, ending, size);
}

/* Python declines, with None, to read an array once arrays have had their share of the time. */
static int read_by_python(Recorder *self, Thread *thread, Reading *reading, const Kind *kind, const Visit *visit)
{
    bool can_wait = visit->reason == IN_AUDIT || visit->reason == IN_SIGHT || visit->reason == AS_ITEM;
    const char *method = kind->how != OPAQUE || thread->is_thorough ? "read" : can_wait ? "read_at_leisure" : "read_in_time";
    PyObject *values, *label;
    if (!(reading->source = ask(self, thread, method, kind->reader, visit->object)))
        return PyErr_Occurred() || is_over(self) ? -1 : 0;
    if (reading->source == Py_None)
        return 0;
    if (!PyArg_ParseTuple(reading->source, "nO!O", &reading->length, &PyList_Type, &values, &label))
        return -1;
    /* The class may have gone meanwhile, and its Kind with it. */
    if (known_kind(&self->heap, Py_TYPE(visit->object)) != kind)
        return 0;
    reading->values = list_items(values);
    reading->count = Py_SIZE(values) < MOST_VALUES ? Py_SIZE(values) : MOST_VALUES;
    reading->label = Py_NewRef(PyBytes_Check(label) ? label : kind->label);
    if (kind->how == DEFINITION && ends_with(reading->label, "\"namespace\""))
        reading->how = NAMESPACE, reading->has_pairs = true;
    return keep_label(self, kind, visit->object, reading);
}

int read_object(Recorder *self, Thread *thread, Reading *reading, const Visit *visit, const Shadow *shadow)
{
    PyObject *object = visit->object;
    reading->label = reading->source = NULL;
    bool is_namespace = shadow && shadow->how == NAMESPACE;
    PyObject *old_label = is_namespace ? Py_NewRef(shadow->label) : NULL;
    const Kind *kind = kind_of(self, thread, object);
    if (!kind) {
        Py_XDECREF(old_label);
        return -1;
    }
    reading->how = is_namespace ? NAMESPACE : kind->how;
    reading->has_pairs = is_namespace || kind->has_pairs;
    reading->length = reading->count = 0;
    if (kind->how == DEFAULT_DICT && word_of(object, DEFAULT_FACTORY)
        && !shadow_for(&self->heap, (PyObject *)word_of(object, DEFAULT_FACTORY)))
        return -1;
    reading->witness = witness_of(&self->heap, kind, object);
    uint64_t key = label_key(kind, reading->witness);
    if (is_namespace)
        reading->label = old_label;
    else if (key)
        reading->label = Py_XNewRef(table_get(&self->labels, key));
    else if (is_read_natively(kind->how))
        reading->label = Py_NewRef(kind->label);
    if (!reading->label && read_by_python(self, thread, reading, kind, visit) < 0)
        return -1;
    if (reading->label && is_read_natively(reading->how))
        read_items(reading, kind, reading->how, object);
    return 0;
}
