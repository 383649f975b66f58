/* Decodes a code object once, to find the instructions that need an event and to write its `code` record.
 *
 * This is in C because a library has thousands of functions, and decoding them in Python would cost more than running
 * them. ../../cpython/bytecode.py is the model for heights and for where a line begins, and a test compares the two.
 */

#include "bytecode.h"

#include "atoms.h"
#include "frames.h"

PyAPI_FUNC(int) PyCompile_OpcodeStackEffectWithJump(int opcode, int argument, int jump);

/* Roles that matter only here. They follow on from the actions. */
enum {
    OPERATOR = ACTION_COUNT, INTRINSIC, LOAD_METHOD, LOAD_GLOBAL, LOAD_NAME, LOAD_LOCAL, LOAD_LOCALS, STORE_LOCAL,
    STORE_LOCALS, STORE_AND_LOAD, CONSTANT, DISCARD, RESUME, PREFIX, RETURN, YIELD, RAISE, GOTO, CONDITION, LOOP, SEND,
    ITERATE, FILLER, CLEAR_LOCAL,
};
enum { FIRST_IN_PLACE = 13, SUBSCRIPT_OPERATOR = 26, IMPORT_STAR_INTRINSIC = 2, OPCODE_COUNT = 256 };

/* A name that ends in `*` stands for all that begin so. The first match counts. */
static const struct {
    const char *name;
    uint8_t role;
} ROLES[] = {
    {"CALL", CALL}, {"CALL_KW", CALL_WITH_NAMES}, {"CALL_FUNCTION_EX", CALL_SPREAD}, {"CALL_INTRINSIC_1", INTRINSIC},
    {"STORE_ATTR", STORE_ATTRIBUTE}, {"DELETE_ATTR", DELETE_ATTRIBUTE}, {"LOAD_ATTR", LOAD_ATTRIBUTE},
    {"STORE_SUBSCR", STORE_ITEM}, {"DELETE_SUBSCR", DELETE_ITEM}, {"STORE_SLICE", STORE_SLICE},
    {"BINARY_SUBSCR", LOAD_ITEM}, {"BINARY_OP", OPERATOR}, {"BEFORE_WITH", ENTER_CONTEXT}, {"LOAD_METHOD", LOAD_METHOD},
    {"STORE_DEREF", STORE_CELL}, {"DELETE_DEREF", STORE_CELL}, {"STORE_GLOBAL", STORE_GLOBAL},
    {"DELETE_GLOBAL", STORE_GLOBAL}, {"STORE_NAME", STORE_NAME}, {"DELETE_NAME", STORE_NAME}, {"IMPORT_NAME", IMPORT},
    {"IMPORT_STAR", IMPORT_ALL}, {"LOAD_GLOBAL", LOAD_GLOBAL}, {"LOAD_NAME", LOAD_NAME},
    {"LOAD_FROM_DICT_OR_GLOBALS", LOAD_NAME}, {"LOAD_FAST", LOAD_LOCAL}, {"LOAD_FAST_CHECK", LOAD_LOCAL},
    {"LOAD_FAST_BORROW", LOAD_LOCAL}, {"LOAD_DEREF", LOAD_LOCAL}, {"LOAD_CLASSDEREF", LOAD_LOCAL},
    {"LOAD_FROM_DICT_OR_DEREF", LOAD_LOCAL}, {"LOAD_FAST_LOAD_FAST", LOAD_LOCALS}, {"LOAD_FAST_BORROW_*", LOAD_LOCALS},
    {"STORE_FAST", STORE_LOCAL}, {"STORE_FAST_STORE_FAST", STORE_LOCALS}, {"STORE_FAST_LOAD_FAST", STORE_AND_LOAD},
    {"LOAD_CONST", CONSTANT}, {"KW_NAMES", CONSTANT}, {"POP_TOP", DISCARD}, {"RESUME", RESUME},
    {"EXTENDED_ARG", PREFIX}, {"RETURN_VALUE", RETURN}, {"RETURN_CONST", RETURN}, {"YIELD_VALUE", YIELD},
    {"RAISE_VARARGS", RAISE}, {"RERAISE", RAISE}, {"JUMP_IF_*", CONDITION}, {"POP_JUMP_*", CONDITION},
    {"JUMP_*", GOTO}, {"FOR_ITER", LOOP}, {"SEND", SEND}, {"GET_ITER", ITERATE}, {"GET_AITER", ITERATE},
    {"NOT_TAKEN", FILLER}, {"DELETE_FAST", CLEAR_LOCAL}, {"LOAD_FAST_AND_CLEAR", CLEAR_LOCAL},
};

static struct {
    char name[48];
    uint8_t role;
    bool jumps_back;
} opcodes[OPCODE_COUNT];

int learn_opcodes(PyObject *names)
{
    for (size_t number = 0; number < OPCODE_COUNT; number++) {
        PyObject *item = PyList_GetItem(names, number);
        const char *name = item ? PyUnicode_AsUTF8AndSize(item, NULL) : NULL;
        if (!name)
            return -1;
        snprintf(opcodes[number].name, sizeof opcodes[number].name, "%s", name);
        opcodes[number].jumps_back = strstr(name, "BACKWARD");
        for (size_t index = sizeof ROLES / sizeof *ROLES; index--;) {
            size_t length = strcspn(ROLES[index].name, "*");
            if (!strncmp(name, ROLES[index].name, length + !ROLES[index].name[length]))
                opcodes[number].role = ROLES[index].role;
        }
    }
    return 0;
}

const char *opcode_name(uint8_t opcode)
{
    return opcodes[opcode].name;
}

typedef struct {
    int line, end_line, column, end_column;
} Location;

/* Instructions refer to each other by index, and -1 means none. */
typedef struct {
    int offset, argument, first_prefix, target, handler, handler_height, height;
    /* Its line as events have it: zero for the set-up before the first RESUME. */
    int line;
    Location location;
    uint8_t opcode, role;
    /* An instruction of another line leads to it. */
    bool is_entered;
    /* The last searches that reached it, and that may not go past it. */
    unsigned reached, barrier;
} Instruction;

typedef struct {
    Bytecode *result;
    Instruction *all;
    int count, entry, first_line;
    /* By half an offset: the instruction that lies there. */
    int *index_at;
    /* Room for a search's stack. */
    int *pending;
    unsigned search;
    /* Its first line belongs to the statement that defines it, and the enclosing code has stopped there already. */
    bool shares_first_line;
    PyObject *variables, *constants;
} Analysis;

typedef struct {
    const uint8_t *next, *end;
} Cursor;

static int next_byte(Cursor *cursor)
{
    return cursor->next < cursor->end ? *cursor->next++ : 0;
}

/* The table of locations has the low bits of a number first. */
static int next_varint(Cursor *cursor)
{
    unsigned number = 0, shift = 0, byte;
    do
        number |= ((byte = next_byte(cursor)) & 63) << shift;
    while (byte & 64 && (shift += 6) < 24);
    return number;
}

static int next_signed_varint(Cursor *cursor)
{
    int number = next_varint(cursor);
    return number & 1 ? -(number >> 1) : number >> 1;
}

/* CPython describes the forms in InternalDocs/code_objects.md. */
static Location next_location(Cursor *cursor, int form, int *line)
{
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14, NOWHERE = 15 };
    if (form == NOWHERE)
        return (Location){0, 0, -1, -1};
    *line += form >= NO_COLUMNS ? next_signed_varint(cursor) : form >= ONE_LINE ? form - ONE_LINE : 0;
    Location found = {*line, *line, -1, -1};
    if (form == LONG) {
        found.end_line += next_varint(cursor);
        found.column = next_varint(cursor) - 1;
        found.end_column = next_varint(cursor) - 1;
    } else if (form >= ONE_LINE && form < NO_COLUMNS) {
        found.column = next_byte(cursor);
        found.end_column = next_byte(cursor);
    } else if (form < ONE_LINE) {
        int byte = next_byte(cursor);
        found.column = form * 8 + (byte >> 4 & 7);
        found.end_column = found.column + (byte & 15);
    }
    return found;
}

static void decode_locations(Analysis *self, Cursor table)
{
    int line = self->first_line, end = 0;
    for (int index = 0; index < self->count && table.next < table.end;) {
        int head = next_byte(&table);
        Location location = next_location(&table, head >> 3 & 15, &line);
        for (end += 2 * ((head & 7) + 1); index < self->count && self->all[index].offset < end; index++) {
            self->all[index].location = location;
            self->all[index].line = index >= self->entry && location.line > 0 ? location.line : 0;
        }
    }
}

static int index_at(const Analysis *self, long offset)
{
    return offset >= 0 && (size_t)offset / 2 < self->result->site_count ? self->index_at[offset / 2] : -1;
}

/* The exception table has the high bits of a number first. */
static void decode_handlers(Analysis *self, Cursor table)
{
    while (table.next < table.end) {
        unsigned numbers[4] = {0}, byte;
        for (size_t index = 0; index < 4; index++)
            do
                numbers[index] = numbers[index] << 6 | ((byte = next_byte(&table)) & 63);
            while (byte & 64);
        long start = 2L * numbers[0], end = start + 2L * numbers[1];
        for (int at = index_at(self, start); at >= 0 && at < self->count && self->all[at].offset < end; at++) {
            self->all[at].handler = index_at(self, 2L * numbers[2]);
            self->all[at].handler_height = (numbers[3] >> 1) + (numbers[3] & 1) + 1;
        }
    }
}

static void decode_instructions(Analysis *self, Cursor code)
{
    size_t size = code.end - code.next;
    unsigned extended = 0;
    for (size_t offset = 0; offset + 1 < size; offset += 2) {
        uint8_t opcode = code.next[offset];
        if (opcode) { /* Zero is an inline cache. */
            Instruction *own = &self->all[self->count];
            bool has_prefix = self->count && own[-1].role == PREFIX;
            *own = (Instruction){
                .offset = offset, .argument = (extended | code.next[offset + 1]) & INT_MAX, .opcode = opcode,
                .role = opcodes[opcode].role, .first_prefix = has_prefix ? own[-1].first_prefix : self->count,
                .target = -1, .handler = -1, .height = -1, .location = {0, 0, -1, -1}};
            extended = own->role == PREFIX ? (unsigned)own->argument << 8 : 0;
            self->count++;
            if (own->role == RESUME && !self->entry)
                self->entry = self->count;
        }
        self->index_at[offset / 2] = self->count - 1;
    }
    for (int index = 0; index < self->count; index++) {
        Instruction *own = &self->all[index];
        long following = index + 1 < self->count ? own[1].offset : (long)size, distance = 2L * own->argument;
        if (own->role == GOTO || own->role == CONDITION || own->role == LOOP || own->role == SEND)
            own->target = index_at(self, following + (opcodes[own->opcode].jumps_back ? -distance : distance));
    }
}

enum { NEXT, JUMP, HANDLER, EDGE_COUNT };

static int successor(const Analysis *self, int index, int edge)
{
    const Instruction *own = &self->all[index];
    if (edge != NEXT)
        return edge == JUMP ? own->target : own->handler;
    return own->role == RETURN || own->role == RAISE || own->role == GOTO || index + 1 == self->count ? -1 : index + 1;
}

static int stack_effect(const Instruction *own, bool jumps)
{
    int effect = PyCompile_OpcodeStackEffectWithJump(own->opcode, own->argument, jumps);
    return effect == INT_MAX ? 0 : effect;
}

static void find_heights(Analysis *self)
{
    size_t count = 0;
    self->all[self->pending[count++] = self->entry].height = 0;
    while (count) {
        int source = self->pending[--count];
        const Instruction *own = &self->all[source];
        for (int edge = 0; edge < EDGE_COUNT; edge++) {
            int target = successor(self, source, edge);
            if (target < 0 || self->all[target].height >= 0)
                continue;
            int height = edge == HANDLER ? own->handler_height : own->height + stack_effect(own, edge == JUMP);
            self->all[self->pending[count++] = target].height = height < 0 ? 0 : height;
        }
    }
}

/* Marks where control can get from `start`, going on past nothing that has this barrier. Gives the mark. */
static unsigned search_from(Analysis *self, int start, unsigned barrier)
{
    unsigned mark = ++self->search;
    size_t count = 0;
    self->pending[count++] = start;
    while (count) {
        int source = self->pending[--count];
        for (int edge = 0; edge < EDGE_COUNT; edge++) {
            int target = successor(self, source, edge);
            if (target < 0 || self->all[target].reached == mark)
                continue;
            self->all[target].reached = mark;
            if (self->all[target].barrier != barrier)
                self->pending[count++] = target;
        }
    }
    return mark;
}

static Site *site_of(const Analysis *self, const Instruction *own)
{
    return &self->result->sites[own->offset / 2];
}

static bool is_one_run(Instruction **members, size_t count)
{
    for (size_t index = 0; index + 1 < count; index++) {
        uint8_t role = members[index]->role;
        if (members[index] + 1 != members[index + 1] || role == RETURN || role == RAISE || role == GOTO
            || role == ITERATE || role == LOOP)
            return false;
    }
    return true;
}

/* Clears AGAIN where a line event is a new run of this line: at its first instructions, and at a loop's header. */
static void find_beginnings(Analysis *self, Instruction **members, size_t count)
{
    if (members[0]->line == self->first_line && self->shares_first_line)
        return;
    if (is_one_run(members, count)) {
        site_of(self, members[0])->marks &= ~AGAIN;
        return;
    }
    Instruction *entry = &self->all[self->entry];
    unsigned on_line = ++self->search, at_start = ++self->search, reached;
    for (size_t index = 0; index < count; index++)
        members[index]->barrier = on_line;
    if (entry->barrier == on_line)
        reached = entry->reached = ++self->search;
    else
        reached = search_from(self, self->entry, on_line);
    int tallest = 0, loop_slots = frame_layout.minor_version >= 15 ? 2 : 1;
    for (size_t index = 0; index < count; index++) {
        if (members[index]->reached == reached) {
            members[index]->barrier = at_start;
            site_of(self, members[index])->marks &= ~AGAIN;
            tallest = members[index]->height > tallest ? members[index]->height : tallest;
        }
    }
    for (size_t index = 0; index < count; index++) {
        Instruction *own = members[index];
        /* An inlined comprehension loops too, but with more on the stack than a statement has. */
        if (own->is_entered && own->barrier != at_start && own->height <= tallest + loop_slots) {
            unsigned mark = search_from(self, own - self->all, at_start);
            site_of(self, own)->marks &= own->reached == mark ? ~AGAIN : ~0;
        }
    }
}

static PyObject *element(PyObject *tuple, int index)
{
    return index < Py_SIZE(tuple) ? tuple_items(tuple)[index] : Py_None;
}

/* The index in `co_names` of the attribute or global that the instruction names, or -1. */
static int name_index(const Instruction *own)
{
    switch (own->role) {
    case LOAD_ATTRIBUTE:
        return own->argument >> (frame_layout.minor_version >= 12);
    case LOAD_GLOBAL:
        return own->argument >> 1;
    case STORE_ATTRIBUTE: case DELETE_ATTRIBUTE: case LOAD_METHOD: case STORE_GLOBAL: case STORE_NAME: case LOAD_NAME:
        return own->argument;
    default:
        return -1;
    }
}

static bool is_secret_constant(PyObject *constant)
{
    for (Py_ssize_t index = 0; PyTuple_CheckExact(constant) && index < Py_SIZE(constant); index++)
        if (is_secret_name(tuple_items(constant)[index]))
            return true;
    return is_secret_name(constant);
}

static bool mentions_secret(const Analysis *self, const Instruction *own)
{
    switch (own->role) {
    case CONSTANT:
        return is_secret_constant(element(self->constants, own->argument));
    case LOAD_LOCAL: case STORE_LOCAL: case STORE_CELL:
        return is_secret_name(element(self->variables, own->argument));
    case LOAD_LOCALS: case STORE_LOCALS: case STORE_AND_LOAD:
        return is_secret_name(element(self->variables, own->argument >> 4))
               || is_secret_name(element(self->variables, own->argument & 15));
    default:
        return name_index(own) >= 0 && is_secret_name(element(self->result->names, name_index(own)));
    }
}

static void mark_secrets(Analysis *self)
{
    for (Instruction *own = self->all; own < self->all + self->count; own++) {
        if (!own->line || !mentions_secret(self, own))
            continue;
        for (Instruction *other = self->all; other < self->all + self->count; other++)
            if (other->line >= own->line && other->line <= own->location.end_line)
                site_of(self, other)->marks |= SECRET;
        /* What is stored here may have been worked out on the statement's other lines. */
        site_of(self, &self->all[self->all[own->first_prefix - (own->first_prefix > 0)].first_prefix])->marks |= SECRET;
    }
}

static Action action_of(const Analysis *self, const Instruction *own)
{
    if (own->role == OPERATOR)
        return own->argument == SUBSCRIPT_OPERATOR ? LOAD_ITEM : own->argument >= FIRST_IN_PLACE ? IN_PLACE : NO_ACTION;
    if (own->role == INTRINSIC)
        return own->argument == IMPORT_STAR_INTRINSIC ? IMPORT_ALL : NO_ACTION;
    PyObject *name = name_index(own) < 0 ? NULL : element(self->result->names, name_index(own));
    if (name && !PyUnicode_CheckExact(name))
        return NO_ACTION;
    if (own->role == LOAD_ATTRIBUTE && frame_layout.minor_version >= 12 && own->argument & 1)
        return NO_ACTION; /* It loads a method. */
    if (own->role == LOAD_ATTRIBUTE && !PyUnicode_CompareWithASCIIString(name, "__dict__"))
        return LOAD_DICT;
    return own->role < ACTION_COUNT ? own->role : NO_ACTION;
}

static uint64_t variable_bit(int index)
{
    return index < 64 ? (uint64_t)1 << index : 0;
}

static uint64_t surely_stored(const Analysis *self, const Instruction *start)
{
    uint64_t bits = 0;
    for (const Instruction *own = start; own < self->all + self->count && own->line == start->line; own++) {
        if (own->target >= 0 || own->role == YIELD || own->role == RETURN || own->role == RAISE)
            break;
        bits |= own->role == STORE_LOCAL ? variable_bit(own->argument) : 0;
        bits |= own->role == STORE_LOCALS || own->role == STORE_AND_LOAD ? variable_bit(own->argument >> 4) : 0;
        bits |= own->role == STORE_LOCALS ? variable_bit(own->argument & 15) : 0;
    }
    return bits;
}

static void mark_branch(Analysis *self, const Instruction *jump, int arm)
{
    arm += arm >= 0 && arm + 1 < self->count && self->all[arm].role == FILLER;
    if (arm >= 0 && jump->line && self->all[arm].line == jump->line && self->all[arm].role != GOTO)
        site_of(self, &self->all[arm])->marks |= BRANCH;
}

/* Looks back for the instruction that pushed the lowest of the call's operands. Heights are known from 3.12. */
static bool calls_global(const Analysis *self, const Instruction *call, int operand_count)
{
    const Instruction *own = call;
    while (own > self->all && own->height > call->height - operand_count)
        own--;
    return call->height >= 0 && own->height == call->height - operand_count && own->role == LOAD_GLOBAL
           && own->argument & 1 && own[1].role != LOAD_ATTRIBUTE;
}

static void place_action(Analysis *self, const Instruction *own)
{
    Site *site = site_of(self, &self->all[own->first_prefix]);
    bool has_operands = own->height >= 0 || !needs_derived_height();
    site->action = has_operands && own >= self->all + self->entry ? action_of(self, own) : NO_ACTION;
    site->ip = own->offset;
    site->argument = name_index(own) >= 0 ? name_index(own) : own->argument;
    if (site->action == CALL || site->action == CALL_WITH_NAMES)
        site->argument += 2 + (site->action == CALL_WITH_NAMES);
    else if (site->action == CALL_SPREAD)
        site->argument = 1 - stack_effect(own, false);
    if (site->action >= CALL && site->action <= CALL_SPREAD && calls_global(self, own, site->argument))
        site->marks |= CALLS_GLOBAL;
    bool has_result = site->action == LOAD_ITEM || site->action == LOAD_ATTRIBUTE
                      || (site->action >= CALL && site->action <= CALL_SPREAD);
    site->destination = ON_THE_STACK;
    if (!has_result || own + 1 == self->all + self->count || own[1].role == DISCARD)
        return;
    bool is_kept = site->action != LOAD_ATTRIBUTE && own[1].line == own->line;
    if (is_kept && own[1].role == RETURN && !strcmp(opcode_name(own[1].opcode), "RETURN_VALUE"))
        site->destination = RETURNED;
    else if (is_kept && own[1].role == STORE_LOCAL && own + 2 < self->all + self->count && own[2].line != own->line)
        site->destination = own[1].argument;
    else
        site_of(self, own + 1)->producer = own->offset;
}

static void fill_sites(Analysis *self)
{
    for (size_t index = 0; index < self->result->site_count; index++)
        self->result->sites[index].producer = NO_INSTRUCTION;
    for (int index = 0; index < self->count; index++)
        for (int edge = 0, target; edge < EDGE_COUNT; edge++)
            if ((target = successor(self, index, edge)) >= 0 && self->all[target].line != self->all[index].line)
                self->all[target].is_entered = true;
    for (int index = 0; index < self->count; index++) {
        const Instruction *own = &self->all[index];
        Site *site = site_of(self, own);
        site->opcode = own->opcode;
        site->line = own->line;
        site->height = own->height > INT16_MAX ? -1 : own->height;
        site->stored = own->is_entered && own->line ? surely_stored(self, own) : 0;
        site->marks |= AGAIN | (own->role == RETURN ? RETURNS : 0) | (own->role == YIELD ? YIELDS : 0)
                       | (index < self->entry ? STARTS : 0);
        if (own->role != PREFIX && own->height <= INT16_MAX)
            place_action(self, own);
        if (own->role == CONDITION) {
            mark_branch(self, own, successor(self, index, NEXT));
            mark_branch(self, own, own->target);
        }
    }
}

static int by_line(const void *first, const void *second)
{
    const Instruction *one = *(Instruction *const *)first, *other = *(Instruction *const *)second;
    return one->line != other->line ? (one->line > other->line) - (one->line < other->line) : (one > other) - (one < other);
}

static int mark_lines(Analysis *self)
{
    Instruction **sorted = allocate(self->count * sizeof *sorted);
    if (!sorted)
        return -1;
    for (int index = 0; index < self->count; index++)
        sorted[index] = &self->all[index];
    qsort(sorted, self->count, sizeof *sorted, by_line);
    for (int start = 0, end; start < self->count; start = end) {
        int marks = 0;
        for (end = start; end < self->count && sorted[end]->line == sorted[start]->line; end++) {
            uint8_t role = sorted[end]->role;
            marks |= site_of(self, sorted[end])->action || site_of(self, sorted[end])->marks & BRANCH ? BUSY_LINE : 0;
            marks |= (role >= STORE_LOCAL && role <= STORE_AND_LOAD) || role == CLEAR_LOCAL ? BINDING_LINE : 0;
        }
        for (int index = start; index < end; index++)
            site_of(self, sorted[index])->marks |= marks;
        if (sorted[start]->line)
            find_beginnings(self, sorted + start, end - start);
    }
    free(sorted);
    return 0;
}

static void put_uses(Analysis *self, Text *text, bool is_module)
{
    PUT(text, ",\"uses\":[");
    for (const Instruction *own = self->all; own < self->all + self->count; own++) {
        bool names_global = own->role == LOAD_GLOBAL || own->role == LOAD_NAME || own->role == STORE_GLOBAL
                            || own->role == STORE_NAME;
        PyObject *name = names_global ? element(self->result->names, name_index(own)) : Py_None;
        if (!PyUnicode_CheckExact(name) || self->result->is_global[name_index(own)])
            continue;
        self->result->is_global[name_index(own)] = true;
        if (!is_module) {
            put_comma(text);
            put_string(text, name);
        }
    }
    PUT(text, "]");
}

static void put_instructions(const Analysis *self, Text *text)
{
    PUT(text, ",\"instructions\":[");
    for (const Instruction *own = self->all; own < self->all + self->count; own++) {
        put_comma(text);
        PUT(text, "[");
        put_number(text, own->offset);
        PUT(text, ",\"");
        put(text, opcode_name(own->opcode), strlen(opcode_name(own->opcode)));
        PUT(text, "\",");
        own->line ? put_number(text, own->line) : PUT(text, "null");
        PUT(text, "]");
    }
    PUT(text, "],\"spans\":[");
    for (const Instruction *own = self->all; own < self->all + self->count; own++) {
        const int *numbers = &own->location.line;
        put_comma(text);
        if (!own->line || own->location.column < 0 || own->location.end_column < 0) {
            PUT(text, "null");
            continue;
        }
        for (size_t index = 0; index < 4; index++) {
            put(text, index ? "," : "[", 1);
            put_number(text, numbers[index]);
        }
        PUT(text, "]");
    }
    PUT(text, "]");
}

/* `name` is None for a variable that is not shown, and NULL for an item. */
static void put_read(Text *text, const Instruction *own, PyObject *name, bool is_attribute)
{
    if (name && !PyUnicode_CheckExact(name))
        return;
    put_comma(text);
    PUT(text, "[");
    put_number(text, own->offset);
    put(text, ",\".", 2 + is_attribute);
    name ? put_characters(text, name) : PUT(text, "[]");
    PUT(text, "\"]");
}

static void put_reads(const Analysis *self, Text *text)
{
    PUT(text, ",\"reads\":[");
    for (const Instruction *own = self->all; own < self->all + self->count; own++) {
        bool is_attribute = own->role == LOAD_ATTRIBUTE || own->role == LOAD_METHOD;
        if (is_attribute || own->role == LOAD_GLOBAL || own->role == LOAD_NAME)
            put_read(text, own, element(self->result->names, name_index(own)), is_attribute);
        if (own->role == LOAD_LOCAL || own->role == LOAD_LOCALS)
            put_read(text, own, element(self->variables, own->argument >> (own->role == LOAD_LOCALS ? 4 : 0)), false);
        if (own->role == LOAD_LOCALS || own->role == STORE_AND_LOAD)
            put_read(text, own, element(self->variables, own->argument & 15), false);
        if (action_of(self, own) == LOAD_ITEM)
            put_read(text, own, NULL, false);
    }
    PUT(text, "]");
}

static bool shares_first_line(PyObject *name, long flags, bool is_module)
{
    enum { IS_FUNCTION = 1 };
    static const char *const INLINE[] = {"<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>", "<generic parameters of"};
    const char *text = PyUnicode_CheckExact(name) ? ascii_of(name) : NULL;
    for (size_t index = 0; text && index < sizeof INLINE / sizeof *INLINE; index++)
        if (!strncmp(text, INLINE[index], strlen(INLINE[index])))
            return true;
    return !(flags & IS_FUNCTION) && !is_module;
}

static Cursor cursor_on(PyObject *bytes)
{
    const uint8_t *data = (uint8_t *)PyBytes_AsString(bytes);
    return (Cursor){data, data + Py_SIZE(bytes)};
}

enum { CODE, LOCATIONS, HANDLERS, NAMES, CONSTANTS, NAME, FIRST_LINE, FLAGS, FIELD_COUNT };

static int analyse(Analysis *self, Text *record, PyObject **fields, bool is_module)
{
    Bytecode *result = self->result;
    size_t size = result->site_count = Py_SIZE(fields[CODE]) / 2;
    result->names = Py_NewRef(fields[NAMES]);
    if (!(result->sites = allocate_zeroed((size + 1) * sizeof(Site)))
        || !(result->is_global = allocate_zeroed(Py_SIZE(result->names) + 1))
        || !(self->all = allocate(size * sizeof(Instruction))) || !(self->index_at = allocate(size * sizeof(int)))
        || !(self->pending = allocate((size + 1) * sizeof(int))))
        return -1;
    self->constants = fields[CONSTANTS];
    self->first_line = PyLong_AsLong(fields[FIRST_LINE]);
    self->shares_first_line = shares_first_line(fields[NAME], PyLong_AsLong(fields[FLAGS]), is_module);
    decode_instructions(self, cursor_on(fields[CODE]));
    decode_locations(self, cursor_on(fields[LOCATIONS]));
    decode_handlers(self, cursor_on(fields[HANDLERS]));
    if (frame_layout.minor_version >= 12 && self->entry < self->count)
        find_heights(self);
    fill_sites(self);
    mark_secrets(self);
    put_uses(self, record, is_module);
    put_instructions(self, record);
    put_reads(self, record);
    return mark_lines(self);
}

int analyse_code(Bytecode *bytecode, Text *record, PyObject *code, PyObject *variables, bool is_module)
{
    static const char *const FIELD_NAMES[] = {
        "co_code", "co_linetable", "co_exceptiontable", "co_names", "co_consts", "co_name", "co_firstlineno", "co_flags"};
    PyObject *fields[FIELD_COUNT];
    size_t count = 0;
    while (count < FIELD_COUNT && (fields[count] = PyObject_GetAttrString(code, FIELD_NAMES[count])))
        count++;
    Analysis self = {.result = bytecode, .variables = variables};
    int status = count == FIELD_COUNT ? analyse(&self, record, fields, is_module) : -1;
    while (count)
        Py_DECREF(fields[--count]);
    free(self.all);
    free(self.index_at);
    free(self.pending);
    return status;
}

void bytecode_clear(Bytecode *bytecode)
{
    free(bytecode->sites);
    free(bytecode->is_global);
    Py_XDECREF(bytecode->names);
}
