#include "containers.h"

enum { FIRST_CAPACITY = 16 };

static int table_grow(Table *table)
{
    Table grown = {.capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY, .count = table->count};
    if (!(grown.entries = allocate_zeroed(grown.capacity * sizeof(Entry))))
        return -1;
    for (size_t index = 0; index < table->capacity; index++)
        if (table->entries[index].key)
            *table_entry(&grown, table->entries[index].key) = table->entries[index];
    free(table->entries);
    *table = grown;
    return 0;
}

int table_set(Table *table, uintptr_t key, void *value)
{
    if (2 * table->count >= table->capacity && table_grow(table) < 0)
        return -1;
    Entry *entry = table_entry(table, key);
    table->count += !entry->key;
    *entry = (Entry){key, value};
    return 0;
}

void *table_take(Table *table, uintptr_t key)
{
    void *value = table_get(table, key);
    if (!value)
        return NULL;
    /* Later entries move into the gap, so that no search stops short of them. */
    size_t mask = table->capacity - 1, gap = table_entry(table, key) - table->entries;
    for (size_t index = (gap + 1) & mask; table->entries[index].key; index = (index + 1) & mask) {
        size_t home = table_home(table, table->entries[index].key);
        if (((index - home) & mask) >= ((index - gap) & mask)) {
            table->entries[gap] = table->entries[index];
            gap = index;
        }
    }
    table->entries[gap] = (Entry){0};
    table->count--;
    return value;
}

void table_clear(Table *table, void (*release)(void *))
{
    Table old = *table;
    *table = (Table){0};
    for (size_t index = 0; release && index < old.capacity; index++)
        if (old.entries[index].key)
            release(old.entries[index].value);
    free(old.entries);
}

int vector_grow(Vector *vector, size_t extra)
{
    size_t capacity = 2 * (vector->count + extra) + FIRST_CAPACITY;
    void **items = realloc(vector->items, capacity * sizeof(void *));
    if (!items) {
        PyErr_NoMemory();
        return -1;
    }
    vector->items = items;
    vector->capacity = capacity;
    return 0;
}

void vector_remove(Vector *vector, void *item)
{
    size_t kept = 0;
    for (size_t index = 0; index < vector->count; index++)
        if (vector->items[index] != item)
            vector->items[kept++] = vector->items[index];
    vector->count = kept;
}

void vector_clear(Vector *vector, void (*release)(void *))
{
    Vector old = *vector;
    *vector = (Vector){0};
    for (size_t index = 0; release && index < old.count; index++)
        release(old.items[index]);
    free(old.items);
}
