/* Where names live: a code object's variables, and its module's globals. */

#include "recorder.h"

enum { GENERATOR_FLAGS = 0x20 | 0x80 | 0x200, COROUTINE_FLAGS = 0x80 | 0x200 };

void module_release(Module *module)
{
    if (--module->holders)
        return;
    for (size_t index = 0; index < module->globals.count; index++) {
        Global *global = module->globals.items[index];
        Py_DECREF(global->name);
        release_item(global->item);
    }
    vector_clear(&module->globals, free);
    table_clear(&module->by_name, NULL);
    Py_DECREF(module->label);
    free(module);
}

Module *module_of(Recorder *self, PyObject *object)
{
    PyObject *dict = PyModule_Check(object) ? (PyObject *)word_of(object, MODULE_DICT) : object;
    Shadow *shadow = dict ? find_shadow(&self->heap, dict) : NULL;
    return shadow && shadow->role == GLOBALS_ROLE ? shadow->attached : NULL;
}

static Module *module_for(Recorder *self, PyObject *namespace, PyObject *label, bool is_project)
{
    Shadow *shadow = shadow_for(&self->heap, namespace);
    if (!shadow || shadow->role == GLOBALS_ROLE)
        return shadow ? shadow->attached : NULL;
    Module *module = allocate(sizeof(Module));
    if (!module || vector_append(&self->modules, module) < 0) {
        free(module);
        return NULL;
    }
    *module = (Module){namespace, shadow->tag, Py_NewRef(label), .is_project = is_project, .holders = 1};
    shadow->role = GLOBALS_ROLE;
    return shadow->attached = module;
}

/* The interpreter's own names, such as `__builtins__`, are left out. The Python recorder does the same. */
static bool is_shown(PyObject *name)
{
    static const char *const SHOWN[] = {"__name__", "__file__", "__version__", "__all__"};
    const char *text = ascii_of(name);
    if (!text || strncmp(text, "__", 2) || strcmp(text + string_length(name) - 2, "__"))
        return true;
    for (size_t index = 0; index < sizeof SHOWN / sizeof *SHOWN; index++)
        if (!strcmp(text, SHOWN[index]))
            return true;
    return false;
}

Global *global_named(Module *module, PyObject *name)
{
    Global *global = table_get(&module->by_name, (uintptr_t)name);
    if (global)
        return global;
    if (vector_reserve(&module->globals, 1) < 0 || !(global = allocate(sizeof(Global)))
        || table_set(&module->by_name, (uintptr_t)name, global) < 0) {
        free(global);
        return NULL;
    }
    *global = (Global){Py_NewRef(name), {0}, module->listed_at, is_secret_name(name), is_shown(name)};
    vector_append(&module->globals, global);
    return global;
}

static int write_global(
    Recorder *self, Thread *thread, const Module *module, Global *global, PyObject *value, Reason reason)
{
    Item item = value ? track(self, thread, value, reason == IN_AUDIT ? IN_AUDIT : IN_SIGHT, global->is_secret) : (Item){0};
    if (value && !item.address)
        return -1;
    release_item(global->item);
    global->item = item;
    Text *text = &claim_draft(self, thread)->globals;
    put_comma(text);
    PUT(text, "{");
    put_bytes(text, module->label);
    PUT(text, ",\"name\":");
    put_string(text, global->name);
    if (value) {
        PUT(text, ",\"value\":");
        put_item(text, self, item, global->is_secret);
    }
    if (reason != AFTER_STORE)
        put_age(text, self, global->compared_at);
    PUT(text, "}");
    return 0;
}

static int compare_with(
    Recorder *self, Thread *thread, const Module *module, Global *global, PyObject *value, Reason reason, bool is_stored)
{
    int status = 0;
    if (!global->is_shown)
        return 0;
    if ((is_stored && value) || !is_same_item(&self->heap, global->item, value))
        status = write_global(self, thread, module, global, value, reason);
    else if (global->item.tag && reason == IN_AUDIT)
        status = track(self, thread, value, IN_AUDIT, false).address ? 0 : -1;
    global->compared_at = self->position - thread->lag;
    return status;
}

static inline PyObject *value_of(const Module *module, PyObject *name)
{
    PyObject *const *place = string_hash(name) == -1 ? NULL : dict_place(module->namespace, name);
    return LIKELY(place) ? *place : PyDict_GetItem(module->namespace, name);
}

int compare_global(Recorder *self, Thread *thread, Module *module, Global *global, Reason reason)
{
    if (!shadow_of(&self->heap, module->tag))
        return 0;
    return compare_with(self, thread, module, global, value_of(module, global->name), reason, reason == AFTER_STORE);
}

int compare_module(Recorder *self, Thread *thread, Module *module, Reason reason, bool finds_new_names)
{
    if (!shadow_of(&self->heap, module->tag))
        return 0;
    PyObject *name, *value;
    for (Py_ssize_t place = 0; finds_new_names && PyDict_Next(module->namespace, &place, &name, &value);)
        if (PyUnicode_CheckExact(name) && !global_named(module, name))
            return -1;
    if (finds_new_names)
        module->listed_at = self->position - thread->lag;
    for (size_t index = 0; index < module->globals.count; index++) {
        Global *global = module->globals.items[index];
        if (compare_with(self, thread, module, global, value_of(module, global->name), reason, false) < 0)
            return -1;
    }
    return 0;
}

int compare_globals(Recorder *self, Thread *thread, Code *code, Reason reason)
{
    if (code->scope == MODULE) {
        thread->auditing -= code->module->globals.count;
        return compare_module(self, thread, code->module, reason, true);
    }
    for (size_t index = 0; index < code->globals.count; index++)
        if (compare_global(self, thread, code->module, code->globals.items[index], reason) < 0)
            return -1;
    thread->auditing -= code->globals.count;
    return 0;
}

int compare_variables(Recorder *self, Thread *thread, Frame *frame, uint64_t stored)
{
    const Code *code = frame->code;
    const uintptr_t *slots = raw_slots(frame->raw);
    for (size_t index = 0; index < code->key_count; index++, stored >>= 1) {
        Variable *variable = &frame->variables[index];
        PyObject *value = LIKELY(index < code->slot_count) ? slot_value(slots[index]) : raw_locals(frame->raw);
        if (LIKELY(is_same_item(&self->heap, variable->item, value) && !(stored & 1 && value)) || !code->keys[index].text)
            continue;
        Item item = value ? track(self, thread, value, IN_SIGHT, code->keys[index].is_secret) : (Item){0};
        if (value && !item.address)
            return -1;
        release_item(variable->item);
        *variable = (Variable){item, true};
        frame->has_unwritten = true;
    }
    return 0;
}

void code_release(Code *code)
{
    if (--code->holders)
        return;
    for (size_t index = 0; index < code->key_count; index++)
        free(code->keys[index].text);
    if (code->module)
        module_release(code->module);
    bytecode_clear(&code->bytecode);
    vector_clear(&code->globals, NULL);
    Py_XDECREF(code->label);
    free(code);
}

static int fill_keys(Code *code, PyObject *names)
{
    for (; code->key_count < (size_t)Py_SIZE(names); code->key_count++) {
        PyObject *name = tuple_items(names)[code->key_count];
        if (name == Py_None)
            continue;
        Text *text = &(Text){0};
        put_string(text, name);
        PUT(text, ":");
        Key *key = &code->keys[code->key_count];
        *key = (Key){text->has_failed ? NULL : strndup(text->data, text->length), text->length, is_secret_name(name)};
        text_clear(text);
        if (!key->text)
            return -1;
        code->has_secret_variable |= key->is_secret;
    }
    code->slot_count = code->key_count - (code->scope == CLASS_BODY);
    return 0;
}

/* `facts` is what `Host.register` gives. This writes the `code` record. */
static int fill_code(Recorder *self, Code *code, RawFrame raw, PyObject *facts)
{
    PyObject *head, *names, *module_label;
    int scope, flags, is_project;
    if (!PyArg_ParseTuple(facts, "O!SSiiSp", &PyTuple_Type, &names, &head, &code->label, &scope, &flags, &module_label, &is_project)) {
        code->label = NULL;
        return -1;
    }
    Py_INCREF(code->label);
    code->standing = RECORDED;
    code->scope = scope;
    code->can_yield = flags & GENERATOR_FLAGS;
    code->is_coroutine = flags & COROUTINE_FLAGS;
    if (fill_keys(code, names) < 0 || !(code->module = module_for(self, raw_globals(raw), module_label, is_project)))
        return -1;
    code->module->holders++;
    Text *text = &self->text;
    text->length = 0;
    put_bytes(text, head);
    put_bytes(text, code->module->label);
    if (analyse_code(&code->bytecode, text, code->object, names, scope == MODULE) < 0)
        return -1;
    PUT(text, "}\n");
    if (text_check(text) < 0)
        return -1;
    write_record(self, text->data, text->length);
    for (Py_ssize_t index = 0; scope != MODULE && index < Py_SIZE(code->bytecode.names); index++) {
        if (!code->bytecode.is_global[index])
            continue;
        Global *global = global_named(code->module, tuple_items(code->bytecode.names)[index]);
        if (!global || vector_append(&code->globals, global) < 0)
            return -1;
    }
    return 0;
}

static inline bool has_globals(Recorder *self, const Code *code, RawFrame raw)
{
    return code->module->namespace == raw_globals(raw) && shadow_of(&self->heap, code->module->tag);
}

/* Puts the code first in its shadow's list, and takes out the entries that can never be of use again. */
static void attach_code(Shadow *shadow, Code *code)
{
    code->next = shadow->attached;
    shadow->attached = code;
    shadow->role = CODE_ROLE;
    for (Code **link = &code->next, *other; (other = *link);) {
        if (other->standing == RECORDED && other->module->namespace) {
            link = &other->next;
        } else {
            *link = other->next;
            code_release(other);
        }
    }
}

/* Gives whether the code is known. */
static bool look_up(Recorder *self, RawFrame raw, Code **found)
{
    for (Code *code = known_code(self, raw_code(raw)); code; code = code->next) {
        *found = code->standing == RECORDED ? code : NULL;
        if (code->standing == RECORDED ? has_globals(self, code, raw) : code->standing == IGNORED || self->is_waiting)
            return true;
    }
    return false;
}

int find_code(Recorder *self, Thread *thread, RawFrame raw, PyObject *object, Code **found)
{
    if (LIKELY(look_up(self, raw, found)))
        return 0;
    PyObject *frame = object ?: frame_object(raw);
    Module *module = module_of(self, raw_globals(raw));
    PyObject *label = Py_NewRef(module ? module->label : Py_None);
    PyObject *facts = frame ? ask(self, thread, "register", frame, label) : NULL;
    Py_DECREF(label);
    if (!facts)
        return -1;
    bool is_recorded = PyTuple_Check(facts);
    self->is_waiting = facts == Py_False || (self->is_waiting && !is_recorded);
    Shadow *shadow = shadow_for(&self->heap, raw_code(raw));
    size_t key_count = is_recorded ? Py_SIZE(tuple_items(facts)[0]) : 0;
    Code *code = shadow ? allocate_zeroed(sizeof(Code) + key_count * sizeof(Key)) : NULL;
    int status = code ? 0 : -1;
    if (code) {
        *code = (Code){facts == Py_False ? WAITING : IGNORED, .holders = 1, .object = raw_code(raw), .is_new = true};
        status = is_recorded ? fill_code(self, code, raw, facts) : 0;
        status < 0 ? code_release(code) : attach_code(shadow, code);
    }
    Py_DECREF(facts);
    *found = is_recorded && status == 0 ? code : NULL;
    return status;
}
