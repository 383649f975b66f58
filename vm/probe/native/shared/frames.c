#include "frames.h"

FrameLayout frame_layout;

enum { SEARCHED_WORDS = 16 };

/* In every version the count of calls left stands just before the limit itself. */
static bool find_calls_left(PyThreadState *state)
{
    const int *numbers = (int *)state, limit = Py_GetRecursionLimit();
    for (size_t index = 6; index < 2 * SEARCHED_WORDS; index++) {
        if (numbers[index + 1] == limit && numbers[index] > 0 && numbers[index] < limit) {
            frame_layout.calls_left = index;
            return true;
        }
    }
    return false;
}

int frame_layout_choose(void)
{
    unsigned minor = Py_Version >> 16 & 0xFF;
    if (minor == 11)
        frame_layout = (FrameLayout){minor, .locals = 3, .object = 5, .owner = 69, .running = 1};
    else
        frame_layout = (FrameLayout){minor, .locals = 5, .object = 6, .owner = minor >= 14 ? 74 : 70};
    PyThreadState *state = PyThreadState_Get();
    PyObject *frame = (PyObject *)PyEval_GetFrame();
    while (minor >= 13 && frame_layout.running < SEARCHED_WORDS && running_frame(state) != frame_words(frame))
        frame_layout.running++;
    RawFrame raw = running_frame(state);
    if (raw == frame_words(frame) && raw_object(raw) == frame && !((char *)raw)[frame_layout.owner]
        && find_calls_left(state))
        return 0;
    PyErr_SetString(PyExc_ImportError, "this build of Python lays its threads out in an unknown way");
    return -1;
}
