#include "sink.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* What both the size cap and a full disk leave for the last record. */
    RESERVE = 1024,
    LEAST_GROWTH = 1 << 14,
    MOST_GROWTH = 1 << 19,
    /* A longer trace leaves the page cache as it is written, in steps of this size. */
    CACHED_START = 1 << 24,
    RELEASE_STEP = 1 << 22,
};

void sink_init(Sink *sink, const char *path, int64_t limit)
{
    *sink = (Sink){.path = path, .room = limit - RESERVE, .descriptor = -1, .growth = LEAST_GROWTH};
}

static bool is_same_file(const Sink *sink, const struct stat *status)
{
    return status->st_dev == sink->device && status->st_ino == sink->inode;
}

/* The program may have closed the descriptor, and its number may be another file's by now. */
static bool is_ours(const Sink *sink)
{
    struct stat status;
    return sink->descriptor >= 0 && fstat(sink->descriptor, &status) == 0 && is_same_file(sink, &status);
}

/* High, so that the program's own descriptors get the numbers that they would have got. */
static int open_high(const char *path)
{
    static const int FLOORS[] = {900, 200, 3};
    int low = open(path, O_RDWR | O_CLOEXEC), high = -1;
    if (low < 0)
        return -1;
    for (size_t index = 0; high < 0 && index < sizeof FLOORS / sizeof *FLOORS; index++)
        high = fcntl(low, F_DUPFD_CLOEXEC, FLOORS[index]);
    int error = errno;
    close(low);
    errno = error;
    return high;
}

static int ensure_open(Sink *sink)
{
    if (is_ours(sink))
        return 0;
    struct stat status;
    if ((sink->descriptor = open_high(sink->path)) < 0)
        return errno;
    int error = fstat(sink->descriptor, &status) < 0 ? errno : 0;
    if (!error && sink->has_opened && !is_same_file(sink, &status))
        error = ESTALE;
    if (error) {
        close(sink->descriptor);
        sink->descriptor = -1;
    } else if (!sink->has_opened) {
        sink->has_opened = true;
        sink->device = status.st_dev;
        sink->inode = status.st_ino;
        sink->records_end = sink->file_end = status.st_size;
    }
    return error;
}

/* Lengthens the file as far as it can towards `end`. Gives zero or the error number. */
static int pad(Sink *sink, off_t end)
{
    static char spaces[MOST_GROWTH];
    static size_t filled;
    while (sink->file_end < end) {
        size_t size = end - sink->file_end < MOST_GROWTH ? end - sink->file_end : MOST_GROWTH;
        if (filled < size)
            memset(spaces, ' ', filled = size);
        ssize_t count = pwrite(sink->descriptor, spaces, size, sink->file_end);
        if (count > 0)
            sink->file_end += count;
        else if (count == 0 || errno != EINTR)
            return count ? errno : ENOSPC;
    }
    return 0;
}

static void unmap(Sink *sink)
{
    if (sink->window)
        munmap(sink->window, sink->file_end - sink->window_start);
    sink->window = NULL;
}

/* Fresh memory costs more than writing to it does, several times more in a virtual machine. So the pages of a long trace
 * are sent to the disk, and given back two steps later, to be used again for its next part. */
static void release_pages(Sink *sink)
{
#ifdef SYNC_FILE_RANGE_WRITE
    for (; CACHED_START + sink->released + RELEASE_STEP <= sink->window_start; sink->released += RELEASE_STEP) {
        sync_file_range(sink->descriptor, CACHED_START + sink->released, RELEASE_STEP, SYNC_FILE_RANGE_WRITE);
        if (sink->released >= 2 * RELEASE_STEP) {
            off_t start = CACHED_START + sink->released - 2 * RELEASE_STEP;
            posix_fadvise(sink->descriptor, start, RELEASE_STEP, POSIX_FADV_DONTNEED);
        }
    }
#endif
}

/* Moves the window on, so that it has room for `needed` bytes. Gives zero or the error number. */
static int advance(Sink *sink, size_t needed)
{
    int error = ensure_open(sink);
    if (error)
        return error;
    unmap(sink);
    release_pages(sink);
    /* A round end lets the kernel use large pages. */
    off_t least_end = sink->records_end + needed, end = (least_end | (sink->growth - 1)) + 1;
    off_t cap = least_end + (sink->room > 0 ? sink->room : 0);
    error = pad(sink, end < cap ? end : cap);
    if (sink->file_end < least_end)
        return error;
    if (sink->growth < MOST_GROWTH)
        sink->growth *= 2;
    sink->window_start = sink->records_end - sink->records_end % sysconf(_SC_PAGESIZE);
    size_t size = sink->file_end - sink->window_start;
    char *window = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, sink->descriptor, sink->window_start);
    if (window == MAP_FAILED)
        return errno;
#ifdef MADV_POPULATE_WRITE
    /* One call in place of a fault for each page. An older kernel refuses, and no harm is done. */
    madvise(window, size, MADV_POPULATE_WRITE);
#endif
    sink->window = window;
    return 0;
}

int sink_write(Sink *sink, const char *data, size_t size, bool is_last)
{
    sink->room -= size;
    if (UNLIKELY(sink->room < 0) && !is_last)
        return SIZE_CAP;
    size_t needed = size + (is_last ? 0 : RESERVE);
    if (UNLIKELY(!sink->window || (size_t)(sink->file_end - sink->records_end) < needed)) {
        int error = advance(sink, needed);
        if (error)
            return error;
        if (!sink->header_end)
            sink->header_end = sink->records_end + size;
    }
    memcpy(sink->window + (sink->records_end - sink->window_start), data, size);
    sink->records_end += size;
    return WRITTEN;
}

static int write_all(int descriptor, const char *data, size_t size)
{
    for (ssize_t count; size; data += count, size -= count)
        while ((count = write(descriptor, data, size)) <= 0)
            if (count == 0 || errno != EINTR)
                return count ? errno : ENOSPC;
    return 0;
}

static int copy_records(const Sink *sink, int copy, const char *marker, size_t size, off_t kept)
{
    char *old = mmap(NULL, sink->records_end, PROT_READ, MAP_SHARED, sink->descriptor, 0);
    if (old == MAP_FAILED)
        return errno;
    int error = write_all(copy, old, sink->header_end);
    error = error ? error : write_all(copy, marker, size);
    error = error ? error : write_all(copy, old + kept, sink->records_end - kept);
    munmap(old, sink->records_end);
    return error;
}

int sink_drop_middle(Sink *sink, const char *marker, size_t size, off_t kept)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.XXXXXX", sink->path);
    int error = ensure_open(sink), copy = error ? -1 : mkstemp(path);
    if (copy < 0)
        return error ? error : errno;
    error = copy_records(sink, copy, marker, size, kept);
    close(copy);
    if (error || (rename(path, sink->path) < 0 && (error = errno))) {
        unlink(path);
        return error;
    }
    sink->room += kept - sink->header_end - size;
    sink_close(sink, false);
    sink->released = sink->window_start = 0;
    return ensure_open(sink);
}

int sink_cut_back(Sink *sink)
{
    int error = ensure_open(sink);
    unmap(sink);
    sink->file_end = sink->records_end;
    return error ? error : ftruncate(sink->descriptor, sink->records_end) < 0 ? errno : 0;
}

void sink_close(Sink *sink, bool is_owner)
{
    unmap(sink);
    if (is_owner && sink->has_opened && ensure_open(sink) == 0)
        while (ftruncate(sink->descriptor, sink->records_end) < 0 && errno == EINTR)
            continue;
    if (is_ours(sink))
        close(sink->descriptor);
    sink->descriptor = -1;
    sink->has_opened = false;
}

int sink_check(const char *path)
{
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    void *window = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    int error = window == MAP_FAILED ? errno : 0;
    if (!error)
        munmap(window, 1);
    close(descriptor);
    return error;
}
