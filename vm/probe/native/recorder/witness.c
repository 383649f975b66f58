#include "witness.h"

#include "dicts.h"
#include "kinds.h"

#include <structmember.h>

enum { MOST_SLOTS = 64, MOST_WORDS = MOST_SLOTS + 2 * MOST_ITEMS };
/* In words. */
enum { MODULE_DICT = 2, CLASS_DICT = 33, DEFAULT_FACTORY = sizeof(Dict) / sizeof(void *) };

struct Witness {
    Py_ssize_t length;
    size_t count;
    /* Names are strings, so they may be kept alive. */
    bool holds_words;
    PyObject *words[];
};

/* Room for any witness. */
typedef struct {
    PyObject *owner;
    Py_ssize_t length;
    size_t count;
    PyObject *words[MOST_WORDS];
} Draft;

static PyObject *name_name, *qualname_name, *maxlen_name;

/* Through `type`'s own descriptor, because a metaclass could run the program's code. */
static PyObject *class_attribute(PyTypeObject *class, const char *name)
{
    PyObject *descriptors = PyObject_GetAttrString((PyObject *)&PyType_Type, "__dict__");
    PyObject *descriptor = descriptors ? PyMapping_GetItemString(descriptors, name) : NULL;
    PyObject *found = descriptor ? PyObject_CallMethod(descriptor, "__get__", "(O)", class) : NULL;
    Py_XDECREF(descriptor);
    Py_XDECREF(descriptors);
    return found;
}

/* False if a slot lies too far in. */
static bool plan_slots(WitnessPlan *plan, PyObject *classes)
{
    for (Py_ssize_t index = 0; index < Py_SIZE(classes); index++) {
        PyTypeObject *class = (PyTypeObject *)tuple_items(classes)[index];
        bool can_have_slots = PyType_GetFlags(class) & Py_TPFLAGS_HEAPTYPE;
        PyMemberDef *member = can_have_slots ? PyType_GetSlot(class, Py_tp_members) : NULL;
        for (; member && member->name; member++) {
            size_t place = member->offset / sizeof(void *);
            if (member->type == T_OBJECT_EX && place >= MOST_SLOTS)
                return false;
            plan->slots |= member->type == T_OBJECT_EX ? 1ULL << place : 0;
        }
    }
    return true;
}

static int plan_attributes(WitnessPlan *plan, PyObject *value)
{
    PyObject *classes = class_attribute(Py_TYPE(value), "__mro__");
    PyObject *offset = classes ? class_attribute(Py_TYPE(value), "__dictoffset__") : NULL;
    if (offset) {
        bool is_managed = PyType_GetFlags(Py_TYPE(value)) & MANAGED_DICT_FLAG;
        long bytes = PyLong_AsLong(offset);
        plan->dict_place = is_managed ? MANAGED_DICT : bytes / (long)sizeof(void *);
        plan->slots = PyExceptionInstance_Check(value) ? 1ULL << EXCEPTION_ARGS : 0;
        plan->evidence = (is_managed || bytes >= 0) && plan_slots(plan, classes) ? ATTRIBUTES : NO_WITNESS;
    }
    Py_XDECREF(classes);
    return discard(offset);
}

static int plan_by_name(WitnessPlan *plan, PyObject *value)
{
    static const struct {
        const char *name;
        Evidence evidence;
    } BUILT_IN[] = {
        {"set", MEMBERS},    {"frozenset", MEMBERS}, {"deque", MEMBERS},   {"defaultdict", DEFAULT_DICT},
        {"function", NAMES}, {"generator", NAMES},   {"coroutine", NAMES}, {"async_generator", NAMES},
    };
    /* No class of the program's is immutable. */
    if (!(PyType_GetFlags(Py_TYPE(value)) & Py_TPFLAGS_IMMUTABLETYPE))
        return 0;
    PyObject *name = PyType_GetName(Py_TYPE(value));
    for (size_t index = 0; name && index < sizeof BUILT_IN / sizeof *BUILT_IN; index++)
        if (!PyUnicode_CompareWithASCIIString(name, BUILT_IN[index].name))
            plan->evidence = BUILT_IN[index].evidence;
    return discard(name);
}

int witness_plan(WitnessPlan *plan, PyObject *value, PyObject *label)
{
    *plan = (WitnessPlan){NO_WITNESS};
    if (!maxlen_name
        && !((name_name = PyUnicode_InternFromString("__name__"))
             && (qualname_name = PyUnicode_InternFromString("__qualname__"))
             && (maxlen_name = PyUnicode_InternFromString("maxlen"))))
        return -1;
    if (PyType_Check(value) || PyModule_Check(value)) {
        *plan = (WitnessPlan){NAMESPACE, PyType_Check(value) ? CLASS_DICT : MODULE_DICT};
        return 0;
    }
    const char *text = PyBytes_AsString(label);
    bool has_attributes = strstr(text, "\"shape\":\"object\"") || strstr(text, "\"shape\":\"exception\"");
    return has_attributes ? plan_attributes(plan, value) : plan_by_name(plan, value);
}

static inline PyObject *word_of(PyObject *value, int place)
{
    return ((PyObject **)value)[place];
}

static bool add_pairs(Draft *draft, PyObject *dict)
{
    if (!dict || !PyDict_Check(dict))
        return false;
    PyObject **word = draft->words + draft->count, **end = word + 2 * MOST_ITEMS;
    for (Py_ssize_t place = 0; word < end && PyDict_Next(dict, &place, word, word + 1);)
        word += 2;
    draft->count = word - draft->words;
    draft->length = dict_length(dict);
    return true;
}

static bool add_attributes(Draft *draft, const WitnessPlan *plan, PyObject *value)
{
    for (uint64_t slots = plan->slots; slots; slots &= slots - 1)
        draft->words[draft->count++] = word_of(value, __builtin_ctzll(slots));
    if (!plan->dict_place)
        return true;
    PyObject *dict = plan->dict_place == MANAGED_DICT ? managed_dict(value) : word_of(value, plan->dict_place);
    return add_pairs(draft, dict) && draft->length <= MOST_ITEMS;
}

/* From 3.12 the collector is shown a deque's class too, first. */
static int add_member(PyObject *member, void *argument)
{
    Draft *draft = argument;
    if (draft->count || member != (PyObject *)Py_TYPE(draft->owner))
        draft->words[draft->count++] = member;
    return draft->count == MOST_ITEMS;
}

/* For an attribute that is a plain field of a built-in object. NULL, with no exception, if it is missing. */
static PyObject *peek_field(PyObject *value, PyObject *name)
{
    PyObject *found = PyObject_GetAttr(value, name);
    if (!found)
        PyErr_Clear();
    Py_XDECREF(found);
    return found;
}

static bool add_members(Draft *draft, PyObject *value)
{
    /* A deque's limit is in its label, and is a new object at each asking. */
    if (!PyAnySet_CheckExact(value) && peek_field(value, maxlen_name) != Py_None)
        return false;
    traverseproc traverse = (traverseproc)PyType_GetSlot(Py_TYPE(value), Py_tp_traverse);
    draft->length = PyObject_Size(value);
    return traverse && traverse(value, add_member, draft) >= 0;
}

/* The factory is in the label, so it has to be one that never dies. */
static bool add_default_dict(Draft *draft, PyObject *value)
{
    PyObject *factory = draft->words[draft->count++] = PyDict_Check(value) ? word_of(value, DEFAULT_FACTORY) : NULL;
    return factory && PyType_Check(factory) && !(PyType_GetFlags((PyTypeObject *)factory) & Py_TPFLAGS_HEAPTYPE)
           && add_pairs(draft, value);
}

static bool add_name(Draft *draft, PyObject *value, PyObject *attribute)
{
    PyObject *name = draft->words[draft->count++] = peek_field(value, attribute);
    return name && PyUnicode_CheckExact(name);
}

static bool fill(Draft *draft, const WitnessPlan *plan, PyObject *value)
{
    draft->owner = value;
    draft->length = draft->count = 0;
    switch (plan->evidence) {
    case ATTRIBUTES:
        return add_attributes(draft, plan, value);
    case MEMBERS:
        return add_members(draft, value);
    case DEFAULT_DICT:
        return add_default_dict(draft, value);
    case NAMES:
        return add_name(draft, value, name_name) && add_name(draft, value, qualname_name);
    case NAMESPACE:
        return add_pairs(draft, word_of(value, plan->dict_place)) && draft->length <= MOST_ITEMS;
    default:
        return false;
    }
}

Witness *witness_take(const WitnessPlan *plan, PyObject *value)
{
    Draft draft;
    Witness *witness = fill(&draft, plan, value) ? malloc(sizeof(Witness) + draft.count * sizeof(PyObject *)) : NULL;
    if (!witness)
        return NULL;
    *witness = (Witness){draft.length, draft.count, plan->evidence == NAMES};
    for (size_t index = 0; index < draft.count; index++)
        witness->words[index] = witness->holds_words ? Py_NewRef(draft.words[index]) : draft.words[index];
    return witness;
}

bool witness_holds(const Witness *witness, const WitnessPlan *plan, PyObject *value)
{
    Draft draft;
    return fill(&draft, plan, value) && draft.length == witness->length && draft.count == witness->count
           && same_addresses(draft.words, witness->words, draft.count);
}

/* The search goes on from `*place`, because the two lists are mostly in the same order. */
static bool is_among(PyObject *wanted, PyObject *const *others, size_t count, size_t *place)
{
    for (size_t tried = 0; tried < count; tried++, *place = (*place + 1) % count)
        if (others[*place] == wanted)
            return true;
    return false;
}

static bool covers_attributes(const Witness *witness, const WitnessPlan *plan, PyObject *const *values, size_t count)
{
    size_t place = 0, expected = 0, slot_count = __builtin_popcountll(plan->slots);
    for (size_t index = 0; index < witness->count; index++) {
        if (witness->words[index] && !is_among(witness->words[index], values, count, &place))
            return false;
        /* A slot's name is the class's, and is not in the witness. */
        expected += !witness->words[index] ? 0 : index < slot_count ? 2 : 1;
    }
    place = 0;
    for (size_t index = 1; index < count; index += 2)
        if (!is_among(values[index], witness->words, witness->count, &place))
            return false;
    return expected == count;
}

bool witness_covers(const Witness *witness, const WitnessPlan *plan, PyObject *const *values, size_t count)
{
    size_t place = 0, skipped = plan->evidence == DEFAULT_DICT;
    switch (plan->evidence) {
    case ATTRIBUTES:
        return covers_attributes(witness, plan, values, count);
    case NAMES:
        return !count;
    case NAMESPACE: /* The reader passes over functions and the like, so their addresses need no guard. */
        for (size_t index = 0; index < count; index++)
            if (!is_among(values[index], witness->words, witness->count, &place))
                return false;
        return true;
    default:
        return witness->count == count + skipped && same_addresses(witness->words + skipped, values, count);
    }
}

void witness_free(Witness *witness)
{
    for (size_t index = 0; witness && witness->holds_words && index < witness->count; index++)
        Py_DECREF(witness->words[index]);
    free(witness);
}
