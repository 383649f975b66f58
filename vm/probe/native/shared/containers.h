/* A table keyed by address, and a growing array. Both start as zeroes, and own nothing that they hold. */
#pragma once

#include "base.h"

typedef struct {
    uintptr_t key;
    void *value;
} Entry;

/* Neither a key nor a value is zero. */
typedef struct {
    Entry *entries;
    size_t capacity, count;
} Table;

typedef struct {
    void **items;
    size_t capacity, count;
} Vector;

static inline size_t table_home(const Table *table, uintptr_t key)
{
    return (key * 0x9E3779B97F4A7C15u >> 32) & (table->capacity - 1);
}

/* The key's entry, or the empty one where it would go. */
static inline Entry *table_entry(const Table *table, uintptr_t key)
{
    size_t index = table_home(table, key);
    while (table->entries[index].key != key && table->entries[index].key)
        index = (index + 1) & (table->capacity - 1);
    return &table->entries[index];
}

/* NULL, with no exception, if the key is absent. */
static inline void *table_get(const Table *table, uintptr_t key)
{
    return table->count ? table_entry(table, key)->value : NULL;
}

int table_set(Table *table, uintptr_t key, void *value);
/* Removes the key, and gives what `table_get` would have. */
void *table_take(Table *table, uintptr_t key);
/* `release` is given each value, unless it is NULL. */
void table_clear(Table *table, void (*release)(void *));

int vector_grow(Vector *vector, size_t extra);

static inline int vector_reserve(Vector *vector, size_t extra)
{
    return LIKELY(vector->capacity - vector->count >= extra) ? 0 : vector_grow(vector, extra);
}

static inline int vector_append(Vector *vector, void *item)
{
    if (vector_reserve(vector, 1) < 0)
        return -1;
    vector->items[vector->count++] = item;
    return 0;
}

void vector_remove(Vector *vector, void *item);
void vector_clear(Vector *vector, void (*release)(void *));
