/* The module `_observers`. observer.h says how its parts fit together. */

#include "guard.h"

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

static PyObject *call_if_room(PyObject *callback, PyObject *arguments)
{
    PyObject *result = PyObject_Call(callback, arguments, NULL);
    if (result || !PyErr_ExceptionMatches(PyExc_RecursionError))
        return result;
    PyErr_Clear();
    Py_RETURN_NONE;
}

/* At the recursion limit a callback in Python cannot even start, and that error would replace the program's own. */
static PyObject *unless_at_limit(PyObject *module, PyObject *callback)
{
    static PyMethodDef definition = {"callback", call_if_room, METH_VARARGS, NULL};
    (void)module;
    return PyCFunction_NewEx(&definition, callback, NULL);
}

static int fill_module(PyObject *module)
{
    bool is_ready = layout_choose() == 0 && observers_init() == 0 && (guard_type = add_type(module, &guard_spec))
                    && add_type(module, &sentry_spec) && add_type(module, &call_counter_spec)
                    && add_type(module, &step_counter_spec);
    return is_ready ? 0 : -1;
}

PyMODINIT_FUNC PyInit__observers(void)
{
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, fill_module}, {0}};
    static PyMethodDef methods[] = {{"unless_at_limit", unless_at_limit, METH_O, NULL}, {0}};
    static PyModuleDef definition = {
        PyModuleDef_HEAD_INIT, .m_name = "_observers", .m_methods = methods, .m_slots = slots};
    return PyModuleDef_Init(&definition);
}
