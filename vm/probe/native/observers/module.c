/* The module `_observers`. observer.h says how its parts fit together. */

#include "guard.h"

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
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
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_observers", .m_slots = slots};
    return PyModuleDef_Init(&definition);
}
