// Preloaded into the command to stand between it and the disk. The environment says what it does:
//
//   DISK_KILL_AT  kill the process at this call, counting those that change or sync a file
//   DISK_FULL     a file whose path holds this text cannot grow past DISK_ROOM bytes
//   DISK_SHADOW   a folder in which to record what each sync has made durable, by inode: a file's
//                 bytes or a folder's entries as `INODE`, and a link that keeps the file as `INODE.kept`

#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static void count_call(void) {
    static atomic_long calls;
    const char *last = getenv("DISK_KILL_AT");
    if (last && ++calls >= atol(last)) {
        kill(getpid(), SIGKILL);
        pause();
    }
}

static void path_of(int fd, char path[PATH_MAX]) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
}

// How many more bytes `fd` can take.
static size_t room_in(int fd) {
    struct stat file;
    if (fd <= STDERR_FILENO || fstat(fd, &file) || !S_ISREG(file.st_mode)) return SSIZE_MAX;
    count_call();
    const char *full = getenv("DISK_FULL");
    if (!full) return SSIZE_MAX;
    char path[PATH_MAX];
    path_of(fd, path);
    long room = atol(getenv("DISK_ROOM")) - file.st_size;
    return !strstr(path, full) ? SSIZE_MAX : room < 0 ? 0 : room;
}

ssize_t writev(int fd, const struct iovec *parts, int count) {
    size_t room = room_in(fd);
    if (room == 0) return errno = ENOSPC, -1;
    struct iovec fitting[count];
    for (int at = 0; at < count; at++) {
        fitting[at] = parts[at];
        if (fitting[at].iov_len > room) fitting[at].iov_len = room;
        room -= fitting[at].iov_len;
    }
    return syscall(SYS_writev, fd, fitting, count);
}

ssize_t write(int fd, const void *bytes, size_t length) {
    return writev(fd, &(struct iovec){(void *)bytes, length}, 1);
}

int rename(const char *from, const char *to) {
    count_call();
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char *path) {
    count_call();
    return unlinkat(AT_FDCWD, path, 0);
}

// The link lets a deletion be undone, and stops the inode's number from being used again.
static void keep(const char *shadow, int folder, const char *name, unsigned long inode) {
    char kept[PATH_MAX];
    snprintf(kept, sizeof kept, "%s/%lu.kept", shadow, inode);
    linkat(folder, name, AT_FDCWD, kept, 0);
}

static void list_entries(const char *shadow, int fd, int record) {
    DIR *folder = fdopendir(openat(fd, ".", O_RDONLY));
    struct stat file;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.' || fstatat(fd, entry->d_name, &file, 0)) continue;
        keep(shadow, fd, entry->d_name, file.st_ino);
        dprintf(record, "%lu %s\n", (unsigned long)file.st_ino, entry->d_name);
    }
    closedir(folder);
}

static void record_sync(const char *shadow, int fd) {
    char path[PATH_MAX], draft[PATH_MAX];
    struct stat file;
    if (fstat(fd, &file) || file.st_nlink == 0) return;
    snprintf(draft, sizeof draft, "%s/draft", shadow);
    int record = open(draft, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (S_ISDIR(file.st_mode)) {
        list_entries(shadow, fd, record);
    } else {
        path_of(fd, path);
        keep(shadow, AT_FDCWD, path, file.st_ino);
        if (sendfile(record, fd, &(off_t){0}, file.st_size) < 0) abort();
    }
    close(record);
    snprintf(path, sizeof path, "%s/%lu", shadow, (unsigned long)file.st_ino);
    if (renameat(AT_FDCWD, draft, AT_FDCWD, path)) abort();
}

// The real disk is left alone, as nothing depends on it.
int fsync(int fd) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    const char *shadow = getenv("DISK_SHADOW");
    count_call();
    if (shadow) {
        pthread_mutex_lock(&turn);
        record_sync(shadow, fd);
        pthread_mutex_unlock(&turn);
    }
    return 0;
}

int fdatasync(int fd) {
    return fsync(fd);
}
