/* Looks at an instruction's operands just before it runs, and notes in the frame what it may change.
 *
 * A store to a built-in container or to an instance is direct: nothing else can change. Anything that runs unrecorded
 * code is foreign. Its operands are compared afterwards too, and all other objects count as unchecked from then on.
 */

#include "recorder.h"

/* What a C function does to its operands. ../../plugins/recording/effects.py has the same names. */
typedef enum { READS = 1, APPENDS, CHANGES_FIRST, ANYTHING } Effect;

/* In words. */
enum { METHOD_FUNCTION = 2, METHOD_SELF = 3, BUILT_IN_DEFINITION = 2, BUILT_IN_SELF = 3, DESCRIPTOR_DEFINITION = 5 };
/* How far from a foreign receiver a changed object is looked for, and among how many objects at most. */
enum { RECEIVER_DEPTH = 2, MOST_LOOKED_AT = 48 };

PyAPI_DATA(PyTypeObject) PyMethod_Type;
PyAPI_DATA(PyTypeObject) PyFunction_Type;

static inline uintptr_t *operands_of(const Frame *frame, const Site *site)
{
    return raw_stack_end(frame->raw, frame->code->slot_count + site->height);
}

/* The operand this far from the top, which is 1. */
static inline PyObject *operand(const Frame *frame, const Site *site, int depth)
{
    return slot_value(operands_of(frame, site)[-depth]);
}

static inline Pending *begin_pending(Recorder *self, Frame *frame, int ip)
{
    Pending *pending = &frame->pending;
    pending->count = 0;
    pending->part = ANY_PART;
    pending->global = NULL;
    pending->module = 0;
    pending->is_foreign = pending->may_be_recorded = false;
    pending->ip = ip;
    pending->switches = self->switches;
    frame->has_pending = true;
    return pending;
}

static inline bool can_change(const Shadow *shadow)
{
    return shadow->is_mortal && shadow->how != TUPLE && shadow->how != UNCHANGING && shadow->how != DEFINITION;
}

/* An object of which the trace says nothing cannot be wrong in it, and is not noted. */
static int add_target(Recorder *self, Thread *thread, Pending *pending, PyObject *object)
{
    Shadow *shadow = is_atom(object) ? NULL : find_shadow(&self->heap, object);
    Module *module = UNLIKELY(Py_IS_TYPE(object, &PyModule_Type) || (shadow && shadow->role == GLOBALS_ROLE))
                         ? module_of(self, object) : NULL;
    if (module && !pending->module) {
        pending->module = module->tag;
        if (compare_module(self, thread, module, AS_TARGET, true) < 0)
            return -1;
    }
    if (!shadow || pending->count == MOST_TARGETS)
        return 0;
    if (shadow->knowledge == DESCRIBED ? !can_change(shadow) : !shadow->partner && shadow->how != OPAQUE)
        return 0;
    pending->targets[pending->count++] = shadow->tag;
    return prepare_target(self, thread, shadow);
}

typedef struct {
    PyObject *objects[MOST_LOOKED_AT];
    size_t count;
} Neighbours;

static int add_neighbour(PyObject *object, void *argument)
{
    Neighbours *found = argument;
    if (is_atom(object) || PyType_Check(object) || PyModule_Check(object) || Py_IS_TYPE(object, &PyFunction_Type))
        return 0;
    for (size_t index = 0; index < found->count; index++)
        if (found->objects[index] == object)
            return 0;
    found->objects[found->count++] = object;
    return found->count == MOST_LOOKED_AT;
}

/* The object and what it holds, as the collector sees it. A queue's deque is found so, and an indexer's data frame. */
static void find_neighbours(Neighbours *found, PyObject *object)
{
    found->count = 0;
    add_neighbour(object, found);
    for (size_t depth = 0, start = 0; depth < RECEIVER_DEPTH; depth++) {
        for (size_t end = found->count; start < end; start++) {
            PyObject *holder = found->objects[start];
            bool is_large = (PyList_Check(holder) || PyDict_Check(holder)) && Py_SIZE(holder) > MOST_LOOKED_AT / 4;
            if (!(flags_of(holder) & Py_TPFLAGS_HAVE_GC) || is_large || PyAnySet_Check(holder))
                continue;
            if (((traverseproc)word_of(Py_TYPE(holder), TYPE_TRAVERSE))(holder, add_neighbour, found))
                return;
        }
    }
}

/* For an object whose methods are not recorded. */
static int add_receiver(Recorder *self, Thread *thread, Pending *pending, PyObject *object)
{
    Neighbours found;
    find_neighbours(&found, object);
    for (size_t index = 0; index < found.count && pending->count < MOST_TARGETS - 2; index++)
        if (add_target(self, thread, pending, found.objects[index]) < 0)
            return -1;
    return 0;
}

static inline bool is_container(How how)
{
    return how <= DEQUE;
}

/* For a store, deletion or operator, which the object's class carries out. */
static int add_owner(Recorder *self, Thread *thread, Pending *pending, PyObject *owner, const Kind *kind, bool is_plain)
{
    if (is_container(kind->how) || (is_plain && kind->how != OPAQUE) || !kind->is_foreign || PyType_Check(owner)
        || PyModule_Check(owner))
        return add_target(self, thread, pending, owner);
    pending->is_foreign = pending->may_be_recorded = true;
    return add_receiver(self, thread, pending, owner);
}

static bool to_value(Recorder *self, Thread *thread, Value *value, PyObject *object, bool is_secret)
{
    Item item = track(self, thread, object, IN_SIGHT, is_secret);
    *value = item.tag ? (Value){NULL, shadow_of(&self->heap, item.tag)->number} : (Value){item.address};
    return item.address;
}

/* `key` is NULL for a change that has none, and `value` for a deletion. */
static int add_store(
    Recorder *self, Thread *thread, const Site *site, const Shadow *target, PyObject *key, PyObject *value)
{
    Step step = {!key ? CHANGE : value ? ASSIGNMENT : DELETION, site->ip, .target = target->number};
    step.is_secret = key && (is_secret_name(key) || (target->is_secret && !target->has_pairs));
    if ((key && !to_value(self, thread, &step.key, key, false))
        || (key && value && !to_value(self, thread, &step.value, value, step.is_secret))) {
        Py_XDECREF(step.key.atom);
        return -1;
    }
    add_step(self, thread, step);
    return 0;
}

static int add_store_at(
    Recorder *self, Thread *thread, const Site *site, const Shadow *target, Py_ssize_t index, PyObject *value)
{
    PyObject *key = PyLong_FromSsize_t(index);
    int status = key ? add_store(self, thread, site, target, key, value) : -1;
    Py_XDECREF(key);
    return status;
}

/* In `frame.loc[…] = …` the store goes to a helper that nothing else knows, and it is the data frame that changes. */
static Shadow *array_behind(Recorder *self, PyObject *owner)
{
    Neighbours found;
    found.count = 0;
    if (flags_of(owner) & Py_TPFLAGS_HAVE_GC)
        ((traverseproc)word_of(Py_TYPE(owner), TYPE_TRAVERSE))(owner, add_neighbour, &found);
    for (size_t index = 0; index < found.count; index++) {
        Shadow *shadow = find_shadow(&self->heap, found.objects[index]);
        if (shadow && shadow->how == OPAQUE)
            return shadow;
    }
    return NULL;
}

/* The shadow that a row of `stores` names. The object is described first, if need be. */
static Shadow *stored_to(Recorder *self, Thread *thread, PyObject *owner, const Kind *kind)
{
    Shadow *shadow = find_shadow(&self->heap, owner);
    if (LIKELY(shadow && shadow->is_mortal && (shadow->knowledge == DESCRIBED || shadow->how == OPAQUE)))
        return shadow;
    if (kind->is_foreign && kind->how == INSTANCE && (shadow = array_behind(self, owner)))
        return shadow;
    Item item = track(self, thread, owner, IN_SIGHT, false);
    return item.tag && visit_planned(self, thread) == 0 ? shadow_of(&self->heap, item.tag) : NULL;
}

/* The index of the key's entry, if it can be found without running any code. Otherwise LAST_ITEM. */
static Py_ssize_t entry_of(PyObject *dict, PyObject *key)
{
    bool is_plain = PyUnicode_CheckExact(key) || PyLong_CheckExact(key)
                    || word_of(Py_TYPE(key), TYPE_HASH) == word_of(&PyBaseObject_Type, TYPE_HASH);
    Py_ssize_t index = is_plain && !((Dict *)dict)->values ? dict_index_of(dict, key, PyObject_Hash(key)) : -1;
    return index < 0 ? LAST_ITEM : index;
}

/* The index that a subscript stands for in the list, or ANY_PART. */
static Py_ssize_t index_in(PyObject *list, PyObject *key)
{
    int overflow = 1;
    long long index = PyLong_CheckExact(key) ? PyLong_AsLongLongAndOverflow(key, &overflow) : 0;
    index += index < 0 ? Py_SIZE(list) : 0;
    return overflow || index < 0 ? ANY_PART : index;
}

static int before_store(
    Recorder *self, Thread *thread, Frame *frame, const Site *site, PyObject *owner, PyObject *key, PyObject *value)
{
    if (is_atom(owner))
        return 0;
    bool is_attribute = site->action == STORE_ATTRIBUTE || site->action == DELETE_ATTRIBUTE;
    const Kind *kind = kind_of(self, thread, owner);
    Shadow *target = kind ? stored_to(self, thread, owner, kind) : NULL;
    if (!target || !(kind = kind_of(self, thread, owner)))
        return -1;
    Pending *pending = begin_pending(self, frame, NO_INSTRUCTION);
    bool is_plain = is_attribute && word_of(kind->type, TYPE_SET_ATTRIBUTE) == (uintptr_t)PyObject_GenericSetAttr;
    if (add_owner(self, thread, pending, owner, kind, is_plain) < 0)
        return -1;
    if (key && PySlice_Check(key) && kind->how != OPAQUE)
        key = NULL;
    if (key && !is_attribute && PyList_CheckExact(owner) && index_in(owner, key) != ANY_PART) {
        pending->part = value ? index_in(owner, key) : ANY_PART;
        return add_store_at(self, thread, site, target, index_in(owner, key), value);
    }
    if (key && value && !is_attribute && (PyDict_CheckExact(owner) || kind->how == DEFAULT_DICT))
        pending->part = entry_of(owner, key);
    return add_store(self, thread, site, target, key, value);
}

static int before_operator(Recorder *self, Thread *thread, Frame *frame, const Site *site, PyObject *owner)
{
    if (is_atom(owner) || PyUnicode_CheckExact(owner) || PyTuple_CheckExact(owner))
        return 0;
    const Kind *kind = kind_of(self, thread, owner);
    return kind ? add_owner(self, thread, begin_pending(self, frame, site->ip), owner, kind, false) : -1;
}

/* There is a spare site after the last instruction. */
static inline Site *site_after(const Frame *frame, const Site *site)
{
    const Bytecode *bytecode = &frame->code->bytecode;
    Site *next = &bytecode->sites[site->ip / 2 + 1];
    while (next < bytecode->sites + bytecode->site_count && !next->opcode)
        next++;
    return next;
}

/* Does without the event after the instruction and, if it cannot change anything, without its own too. */
static void leave_alone(const Frame *frame, Site *site, bool is_harmless)
{
    site_after(frame, site)->producer = NO_INSTRUCTION;
    site->action = is_harmless ? NO_ACTION : site->action;
}

/* In a long run, an instruction whose results keep telling nothing that the trace does not is left alone. */
static inline void count_run(Recorder *self, const Frame *frame, Site *site, bool is_dull, bool is_harmless)
{
    enum { ENOUGH_RUNS = 64 };
    if (site->dull_runs > ENOUGH_RUNS)
        return;
    site->dull_runs = !is_dull ? UINT8_MAX : site->dull_runs + (self->credit < AMPLE_CREDIT);
    if (site->dull_runs == ENOUGH_RUNS + 1 && self->level != OP_LEVEL)
        leave_alone(frame, site, is_harmless);
}

static int before_item(Recorder *self, Thread *thread, Frame *frame, Site *site, PyObject *owner)
{
    frame->awaited = site;
    PyTypeObject *type = Py_TYPE(owner);
    bool is_sequence = type == &PyTuple_Type || type == &PyUnicode_Type || type == &PyList_Type;
    count_run(self, frame, site, is_sequence && Py_SIZE(owner) <= MOST_ITEMS, true);
    if (type == &PyList_Type || type == &PyDict_Type || type == &PyTuple_Type || type == &PyUnicode_Type
        || type == &PyBytes_Type || PyType_Check(owner))
        return 0;
    const Kind *kind = kind_of(self, thread, owner);
    if (!kind || kind->how == OPAQUE || kind->how == TUPLE || kind->how == DEQUE)
        return kind ? 0 : -1;
    /* Looking a key up can add it, as in a `defaultdict`. */
    if (kind->how == DEFAULT_DICT && entry_of(owner, operand(frame, site, 1)) >= 0)
        return 0;
    Pending *pending = begin_pending(self, frame, NO_INSTRUCTION);
    pending->part = kind->how == DEFAULT_DICT ? LAST_ITEM : ANY_PART;
    return add_target(self, thread, pending, owner);
}

/* An attribute of anything but an array can be read from the trace's objects, so such a place is soon left alone. */
static int before_attribute(Recorder *self, Thread *thread, Frame *frame, Site *site, PyObject *owner)
{
    const Kind *kind = is_atom(owner) ? NULL : kind_of(self, thread, owner);
    if (!kind && !is_atom(owner))
        return -1;
    if (kind && kind->how == OPAQUE) {
        frame->awaited = site;
        return 0;
    }
    leave_alone(frame, site, true);
    return 0;
}

static int effect_of(Recorder *self, Thread *thread, PyObject *function, uintptr_t definition)
{
    intptr_t effect = (intptr_t)table_get(&self->effects, definition);
    if (LIKELY(effect))
        return effect;
    PyObject *answer = ask(self, thread, "effect", function, NULL);
    effect = answer ? PyLong_AsLong(answer) : -1;
    Py_XDECREF(answer);
    return effect < 0 || table_set(&self->effects, definition, (void *)effect) < 0 ? -1 : effect;
}

/* A call, with a bound method taken apart. The receiver is not among the arguments. */
typedef struct {
    PyObject *function, *receiver;
    const uintptr_t *arguments;
    size_t count;
} Call;

static Call call_at(const Frame *frame, const Site *site)
{
    const uintptr_t *first = operands_of(frame, site) - site->argument;
    /* A call without a receiver has an empty slot, which comes before the function until 3.13 and after it since. */
    Call call = {slot_value(first[0]), slot_value(first[1]), first + 2, site->argument - 2};
    if (!call.function)
        call = (Call){call.receiver, NULL, call.arguments, call.count};
    call.count -= site->action == CALL_WITH_NAMES;
    if (site->action == CALL_SPREAD) {
        PyObject *spread = slot_value(first[2]);
        call.count = PyTuple_CheckExact(spread) || PyList_CheckExact(spread) ? Py_SIZE(spread) : 0;
        call.arguments = (uintptr_t *)(PyList_CheckExact(spread) ? list_items(spread) : tuple_items(spread));
    }
    if (!call.receiver && Py_IS_TYPE(call.function, &PyMethod_Type)) {
        call.receiver = (PyObject *)word_of(call.function, METHOD_SELF);
        call.function = (PyObject *)word_of(call.function, METHOD_FUNCTION);
    }
    return call;
}

static int before_foreign_call(Recorder *self, Thread *thread, Frame *frame, const Site *site, const Call *call)
{
    Pending *pending = begin_pending(self, frame, site->ip);
    pending->is_foreign = true;
    for (size_t index = 0; index < call->count && pending->count < MOST_TARGETS / 2; index++)
        if (slot_value(call->arguments[index]) && add_target(self, thread, pending, slot_value(call->arguments[index])) < 0)
            return -1;
    return call->receiver ? add_receiver(self, thread, pending, call->receiver) : 0;
}

static int before_c_call(Recorder *self, Thread *thread, Frame *frame, const Site *site, uintptr_t definition)
{
    Call call = call_at(frame, site);
    int effect = effect_of(self, thread, call.function, definition);
    frame->reads_only = effect == READS;
    if (effect == READS || effect < 0)
        return effect < 0 ? -1 : 0;
    call = call_at(frame, site); /* A list of arguments may have moved while Python ran. */
    PyObject *owner = PyCFunction_Check(call.function) ? (PyObject *)word_of(call.function, BUILT_IN_SELF) : NULL;
    if (owner && !PyModule_Check(owner))
        call.receiver = owner;
    if (!call.receiver && call.count && (effect != ANYTHING || !PyCFunction_Check(call.function)))
        call.receiver = slot_value(*call.arguments++), call.count--;
    if (effect == ANYTHING || !call.receiver)
        return before_foreign_call(self, thread, frame, site, &call);
    Pending *pending = begin_pending(self, frame, site->ip);
    if (add_target(self, thread, pending, call.receiver) < 0)
        return -1;
    Shadow *target = effect == APPENDS && pending->count ? shadow_of(&self->heap, pending->targets[0]) : NULL;
    if (!target || !PyList_Check(call.receiver) || call.count != 1)
        return 0;
    pending->part = LAST_ITEM;
    pending->ip = NO_INSTRUCTION;
    return add_store_at(self, thread, site, target, Py_SIZE(call.receiver), slot_value(*call.arguments));
}

static int before_call(Recorder *self, Thread *thread, Frame *frame, Site *site)
{
    enum { FUNCTION_CODE = 6, WRAPPED_SELF = 3 };
    Call call = call_at(frame, site);
    PyTypeObject *type = Py_TYPE(call.function);
    frame->callee = type == &PyFunction_Type ? (PyObject *)word_of(call.function, FUNCTION_CODE) : NULL;
    const Code *code = frame->callee ? known_code(self, frame->callee) : NULL;
    frame->awaited = code && code->standing == RECORDED && !code->can_yield ? NULL : site;
    frame->reads_only = false;
    /* A function's first call is not known to be recorded, and a built-in's result is judged when it comes. */
    if (code || !(frame->callee || site->marks & CALLS_GLOBAL))
        count_run(self, frame, site, !frame->awaited, site->marks & CALLS_GLOBAL);
    if (code && code->standing == RECORDED)
        return 0;
    if (type == &PyMethodDescr_Type)
        return before_c_call(self, thread, frame, site, word_of(call.function, DESCRIPTOR_DEFINITION));
    if (type == &PyCFunction_Type)
        return before_c_call(self, thread, frame, site, word_of(call.function, BUILT_IN_DEFINITION));
    if (PyType_Check(call.function)) {
        /* A constructor seldom changes its arguments, and one that is written in C never runs unrecorded Python. */
        if (word_of(call.function, TYPE_FLAGS) & Py_TPFLAGS_IMMUTABLETYPE)
            return 0;
        Pending *pending = begin_pending(self, frame, site->ip);
        pending->is_foreign = pending->may_be_recorded = true;
        return 0;
    }
    if (type == &PyWrapperDescr_Type || type == method_wrapper_type) {
        /* Such as `object.__setattr__(self, …)` and `super().__setitem__(…)`. */
        PyObject *owner = type == method_wrapper_type ? (PyObject *)word_of(call.function, WRAPPED_SELF)
                          : call.receiver || !call.count ? call.receiver : slot_value(*call.arguments);
        return owner ? add_target(self, thread, begin_pending(self, frame, site->ip), owner) : 0;
    }
    /* A callable object, such as a `partial`, holds what it works on. */
    if (!call.receiver && !frame->callee)
        call.receiver = call.function;
    int status = before_foreign_call(self, thread, frame, site, &call);
    frame->pending.may_be_recorded = frame->callee || !(flags_of(call.function) & Py_TPFLAGS_IMMUTABLETYPE);
    return status;
}

static int before_name(Recorder *self, Thread *thread, Frame *frame, const Site *site)
{
    PyObject *namespace = raw_locals(frame->raw);
    Pending *pending = begin_pending(self, frame, NO_INSTRUCTION);
    if (site->action != STORE_GLOBAL && namespace != raw_globals(frame->raw))
        return namespace ? add_target(self, thread, pending, namespace) : 0;
    if (site->action == IMPORT_ALL) {
        pending->module = frame->code->module->tag;
        return 0;
    }
    pending->global = global_named(frame->code->module, tuple_items(frame->code->bytecode.names)[site->argument]);
    return pending->global ? 0 : -1;
}

int before_instruction(Recorder *self, Thread *thread, Frame *frame, Site *site)
{
#define OPERAND(depth) operand(frame, site, depth)
#define NAME tuple_items(frame->code->bytecode.names)[site->argument]
    switch ((Action)site->action) {
    case CALL: case CALL_WITH_NAMES: case CALL_SPREAD:
        return before_call(self, thread, frame, site);
    case STORE_ATTRIBUTE:
        return before_store(self, thread, frame, site, OPERAND(1), NAME, OPERAND(2));
    case DELETE_ATTRIBUTE:
        return before_store(self, thread, frame, site, OPERAND(1), NAME, NULL);
    case STORE_ITEM:
        return before_store(self, thread, frame, site, OPERAND(2), OPERAND(1), OPERAND(3));
    case DELETE_ITEM:
        return before_store(self, thread, frame, site, OPERAND(2), OPERAND(1), NULL);
    case STORE_SLICE:
        return before_store(self, thread, frame, site, OPERAND(3), NULL, NULL);
    case IN_PLACE:
        return before_operator(self, thread, frame, site, OPERAND(2));
    case ENTER_CONTEXT:
        return before_operator(self, thread, frame, site, OPERAND(1));
    case LOAD_ITEM:
        return before_item(self, thread, frame, site, OPERAND(2));
    case LOAD_ATTRIBUTE:
        return before_attribute(self, thread, frame, site, OPERAND(1));
    case LOAD_DICT: { /* Reading the instance again pairs it with the dict that this makes. */
        Shadow *owner = is_atom(OPERAND(1)) ? NULL : find_shadow(&self->heap, OPERAND(1));
        bool is_due = owner && owner->how == INSTANCE && !shadow_of(&self->heap, owner->partner);
        return is_due ? add_target(self, thread, begin_pending(self, frame, NO_INSTRUCTION), OPERAND(1)) : 0;
    }
    case STORE_CELL: {
        PyObject *cell = slot_value(raw_slots(frame->raw)[site->argument]);
        return cell ? add_target(self, thread, begin_pending(self, frame, NO_INSTRUCTION), cell) : 0;
    }
    case STORE_GLOBAL: case STORE_NAME: case IMPORT_ALL:
        return before_name(self, thread, frame, site);
    case IMPORT:
        begin_pending(self, frame, NO_INSTRUCTION)->is_foreign = true;
        return 0;
    default:
        return 0;
    }
}

/* These say nothing that the call's operands do not, and only Python can describe them. */
static inline bool is_mere_view(PyObject *value)
{
    PyTypeObject *type = Py_TYPE(value);
    return type == &PyDictItems_Type || type == &PyDictKeys_Type || type == &PyDictValues_Type || type == &PyRange_Type;
}

int take_result(Recorder *self, Thread *thread, Frame *frame, const Site *site, PyObject *returned)
{
    Site *producer = frame->awaited;
    PyObject *value = producer->destination == RETURNED ? returned
                      : producer->destination >= 0      ? slot_value(raw_slots(frame->raw)[producer->destination])
                      : !returned && site->producer == producer->ip ? operand(frame, site, 1) : NULL;
    /* The instruction that takes the result away can have an event for reasons of its own. */
    if (producer->destination != ON_THE_STACK && !returned && site == site_after(frame, producer))
        value = operand(frame, site, 1);
    Step step = {RESULT, producer->ip, (site->marks | producer->marks) & SECRET};
    frame->awaited = NULL;
    if (!value || (step.is_secret && !is_atom(value)) || is_mere_view(value))
        return 0;
    if (producer->marks & CALLS_GLOBAL && frame->reads_only)
        count_run(self, frame, producer, PyBool_Check(value), true);
    if (!to_value(self, thread, &step.value, value, false))
        return -1;
    add_step(self, thread, step);
    return 0;
}

static int compare_target(Recorder *self, Thread *thread, Shadow *shadow, const Pending *pending, Reason reason)
{
    /* An object whose count is zero is in the middle of dying, and its finalizer may be what is running. */
    if (!shadow || !Py_REFCNT(shadow->object) || (shadow->knowledge != DESCRIBED && shadow->how != OPAQUE))
        return 0;
    if (reason == AFTER_STORE && note_one_item(self, thread, shadow, pending))
        return 0;
    return plan_visit(thread, shadow, reason, pending->ip);
}

int compare_pending(Recorder *self, Thread *thread, Frame *frame)
{
    static const Pending PARTNER = {.part = ANY_PART, .ip = NO_INSTRUCTION};
    const Pending *pending = &frame->pending;
    Heap *heap = &self->heap;
    Reason reason = pending->is_foreign && pending->switches != self->switches ? AFTER_RACE : AFTER_STORE;
    if (pending->is_foreign) {
        self->epoch++;
        if (UNLIKELY(!heap_is_watching()))
            return -1;
    }
    for (size_t index = 0; index < pending->count; index++) {
        Shadow *target = shadow_of(heap, pending->targets[index]);
        if (compare_target(self, thread, target, pending, reason) < 0
            || (target && compare_target(self, thread, shadow_of(heap, target->partner), &PARTNER, reason) < 0))
            return -1;
    }
    Shadow *namespace = shadow_of(heap, pending->global ? frame->code->module->tag : pending->module);
    if (!namespace)
        return 0;
    int status = pending->global ? compare_global(self, thread, namespace->attached, pending->global, reason)
                                 : compare_module(self, thread, namespace->attached, reason, true);
    if (status < 0 || compare_target(self, thread, namespace, &PARTNER, reason) < 0)
        return -1;
    return compare_target(self, thread, shadow_of(heap, namespace->partner), &PARTNER, reason);
}
