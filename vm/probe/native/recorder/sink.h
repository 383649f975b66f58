/* The trace file, written through a shared mapping: a record is safe from any death of the process once it is copied.
 *
 * The file is lengthened with spaces ahead of the records. So a full disk is an error and not a signal, and a trace
 * that was never closed is still JSON. These functions set no Python exception.
 */
#pragma once

#include "base.h"

#include <sys/types.h>

/* As in ../../plugins/recording/sink.py. Any other problem is an error number. */
enum { WRITTEN = -1, SIZE_CAP = 0 };

typedef struct {
    const char *path;
    /* What the size cap still allows. */
    int64_t room;
    int descriptor;
    bool has_opened;
    dev_t device;
    ino_t inode;
    /* The part of the file that is mapped, which reaches to its end. */
    char *window;
    off_t header_end, window_start, records_end, file_end;
    size_t growth;
    /* How much of it has been sent to the disk. */
    off_t released;
} Sink;

/* The file must exist by the first write, and `path` must outlive the sink. */
void sink_init(Sink *sink, const char *path, int64_t limit);
/* WRITTEN, or why nothing more can be. The last record may pass the size cap. */
int sink_write(Sink *sink, const char *data, size_t size, bool is_last);
/* Replaces the file by one with its first line, then `marker`, then all from the offset `kept`. Zero or the error. */
int sink_drop_middle(Sink *sink, const char *marker, size_t size, off_t kept);
/* Takes off the file's end what another process has added to it. Zero or the error number. */
int sink_cut_back(Sink *sink);
/* Cuts the spaces off, if the file is this process's. */
void sink_close(Sink *sink, bool is_owner);
/* Zero if the file can be mapped for writing, or else the error number. */
int sink_check(const char *path);
