/* On 3.11, lets a call's arguments die when they would have died without an evaluator. */
#pragma once

#include "versions.h"

/* Raises ImportError if it cannot work. */
int prepare_arguments(void);

/* If `caller` is calling `callee` directly, drops the caller's references to the arguments. It never fails. */
void hand_arguments_over(Frame11 *caller, Frame11 *callee);
