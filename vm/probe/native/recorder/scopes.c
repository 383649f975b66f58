#include "scopes.h"

static int parse_key(PyObject *source, Key *key)
{
    int is_secret = 0;
    *key = (Key){0};
    if (source != Py_None && !PyArg_ParseTuple(source, "y#p", &key->text.data, &key->text.size, &is_secret))
        return -1;
    key->is_secret = is_secret;
    return 0;
}

static void global_free(void *pointer)
{
    Global *global = pointer;
    item_release(global->item);
    Py_XDECREF(global->source);
    Py_DECREF(global->name);
    free(global);
}

static Global *global_new(Module *module, PyObject *name, PyObject *host)
{
    Global *global = allocate_zeroed(sizeof(Global));
    if (!global)
        return NULL;
    global->name = Py_NewRef(name);
    global->source = PyObject_CallMethod(host, "global_label", "OO", module->namespace, name);
    if (!global->source || parse_key(global->source, &global->key) < 0 || vector_append(&module->globals, global) < 0) {
        global_free(global);
        return NULL;
    }
    PyObject *address = PyLong_FromVoidPtr(global);
    bool is_listed = address && PyDict_SetItem(module->by_name, name, address) == 0
                     && table_set(&module->by_address, (uintptr_t)name, global) == 0;
    Py_XDECREF(address);
    return is_listed ? global : NULL;
}

static Global *global_named(Module *module, PyObject *name, PyObject *host)
{
    Global *global = table_get(&module->by_address, (uintptr_t)name);
    if (global)
        return global;
    PyObject *address = PyDict_GetItem(module->by_name, name);
    return address ? PyLong_AsVoidPtr(address) : global_new(module, name, host);
}

void module_free(void *pointer)
{
    Module *module = pointer;
    table_clear(&module->by_address, NULL);
    vector_clear(&module->globals, global_free);
    Py_XDECREF(module->by_name);
    Py_DECREF(module->namespace);
    free(module);
}

static Module *module_of(PyObject *namespace, Vector *modules)
{
    for (size_t index = modules->count; index--;)
        if (((Module *)modules->items[index])->namespace == namespace)
            return modules->items[index];
    Module *module = allocate_zeroed(sizeof(Module));
    if (!module)
        return NULL;
    module->namespace = Py_NewRef(namespace);
    if ((module->by_name = PyDict_New()) && vector_append(modules, module) == 0)
        return module;
    module_free(module);
    return NULL;
}

int module_learn_names(Module *module, PyObject *host)
{
    PyObject *name;
    for (Py_ssize_t place = 0; PyDict_Next(module->namespace, &place, &name, NULL);)
        if (PyUnicode_CheckExact(name) && !global_named(module, name, host))
            return -1;
    return 0;
}

static int fill_code(Code *code, PyObject *keys, PyObject *used, PyObject *host)
{
    for (size_t index = 0; index < code->key_count; index++)
        if (parse_key(PyTuple_GetItem(keys, index), &code->keys[index]) < 0)
            return -1;
    for (Py_ssize_t index = 0; index < Py_SIZE(used); index++) {
        Global *global = global_named(code->module, PyTuple_GetItem(used, index), host);
        if (!global || vector_append(&code->globals, global) < 0)
            return -1;
    }
    return 0;
}

Code *code_new(PyObject *object, PyObject *facts, Vector *modules, PyObject *host)
{
    Code head = {.holders = 1};
    PyObject *keys, *namespace, *used;
    if (!PyArg_ParseTuple(facts, "y#iO!y#O!O!", &head.label.data, &head.label.size, &head.kind, &PyTuple_Type, &keys,
                          &head.marks.data, &head.marks.size, &PyDict_Type, &namespace, &PyTuple_Type, &used))
        return NULL;
    head.key_count = Py_SIZE(keys);
    head.slot_count = head.key_count - (head.kind == CLASS_BODY);
    head.module = module_of(namespace, modules);
    Code *code = head.module ? allocate(sizeof(Code) + head.key_count * sizeof(Key)) : NULL;
    if (!code)
        return NULL;
    *code = head;
    code->code = Py_NewRef(object);
    code->facts = Py_NewRef(facts);
    if (fill_code(code, keys, used, host) == 0)
        return code;
    code_release(code);
    return NULL;
}

void code_release(void *pointer)
{
    Code *code = pointer;
    if (code && !--code->holders) {
        vector_clear(&code->globals, NULL);
        Py_DECREF(code->facts);
        Py_DECREF(code->code);
        free(code);
    }
}

Frame *frame_new(PyObject *object, Code *code, int64_t number)
{
    PyObject *namespace = NULL;
    if (code->kind == CLASS_BODY && !(namespace = PyObject_GetAttrString(object, "f_locals")))
        return NULL;
    Frame *frame = allocate(sizeof(Frame) + code->key_count * sizeof(Item));
    if (!frame) {
        Py_XDECREF(namespace);
        return NULL;
    }
    *frame = (Frame){Py_NewRef(object), namespace, code, number, .raising = NOT_RAISING};
    frame->digit_count = emit_number(frame->digits, number) - frame->digits;
    memset(frame->items, EMPTY, code->key_count * sizeof(Item));
    code->holders++;
    return frame;
}

void frame_free(void *pointer)
{
    Frame *frame = pointer;
    for (size_t index = 0; index < frame->code->key_count; index++)
        item_release(frame->items[index]);
    code_release(frame->code);
    Py_XDECREF(frame->namespace);
    Py_DECREF(frame->frame);
    free(frame);
}
