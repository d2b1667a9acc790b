/* Makes the system calls that a shell cannot. Exits 0 if the call went through, else prints why. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define IS(name) (strcmp(argv[1], name) == 0)

/* A port of 127.0.0.1, a path, or an abstract name after `@`. */
static socklen_t address(const char *text, struct sockaddr_storage *to) {
    struct sockaddr_in *inet = (void *)to;
    struct sockaddr_un *local = (void *)to;
    memset(to, 0, sizeof *to);
    if (atoi(text) > 0) {
        *inet = (struct sockaddr_in){AF_INET, htons(atoi(text)), {htonl(INADDR_LOOPBACK)}};
        return sizeof *inet;
    }
    local->sun_family = AF_UNIX;
    strncpy(local->sun_path, text, sizeof local->sun_path - 1);
    if (text[0] == '@') local->sun_path[0] = 0;
    return offsetof(struct sockaddr_un, sun_path) + strlen(text);
}

static int open_socket(const char *text, int type, int (*use)(int, const struct sockaddr *, socklen_t)) {
    struct sockaddr_storage to;
    socklen_t length = address(text, &to);
    int fd = socket(to.ss_family, type, 0);
    return use(fd, (void *)&to, length) < 0 ? -1 : fd;
}

/* Sends standard input, then prints the answer. */
static long talk(int fd) {
    char buffer[4096];
    long n;
    if (fd < 0) return -1;
    while ((n = read(0, buffer, sizeof buffer)) > 0) send(fd, buffer, n, 0);
    while ((n = read(fd, buffer, sizeof buffer)) > 0) fwrite(buffer, 1, n, stdout);
    return 0;
}

/* For calls with useless arguments: whether the kernel got as far as looking at them. */
static long reached(long result) { return result < 0 && errno == EPERM ? -1 : 0; }

/* Reserves 16 GB, and fills `megabytes` of it. */
static long take(const char *megabytes) {
    char *memory = mmap(0, 16L << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? -1 : !memset(memory, 1, atol(megabytes) << 20);
}

static long attempt(char **argv) {
    if (IS("take")) return take(argv[2]) < 0 ? -1 : usleep(300000 + atoi(argv[3]) * 1000000);
    if (IS("share")) return take(argv[2]) < 0 || fork() < 0 || fork() < 0 ? -1 : usleep(300000);
    if (IS("stream")) return open_socket(argv[2], SOCK_STREAM, (void *)connect);
    if (IS("talk")) return talk(open_socket(argv[2], SOCK_STREAM, (void *)connect));
    if (IS("datagram")) {
        /* Nobody listening is reported only by the second send. */
        int fd = open_socket(argv[2], SOCK_DGRAM, (void *)connect);
        return fd < 0 || send(fd, "x", 1, 0) < 0 ? -1 : send(fd, "x", 1, 0);
    }
    if (IS("serve")) {
        int fd = open_socket(argv[2], SOCK_STREAM, (void *)bind);
        return fd < 0 || listen(fd, 1) < 0 ? -1 : open_socket(argv[2], SOCK_STREAM, (void *)connect);
    }
    if (IS("fifo")) return open(argv[2], O_WRONLY | O_NONBLOCK);
    if (IS("terminal")) {
        int fd = posix_openpt(O_RDWR);
        return fd < 0 || unlockpt(fd) < 0 ? -1 : open(ptsname(fd), O_RDWR | O_NOCTTY);
    }
    if (IS("trace")) return ptrace(PTRACE_SEIZE, atoi(argv[2]), 0, 0);
    if (IS("unshare")) return unshare(CLONE_NEWUSER);
    if (IS("clone")) return reached(syscall(SYS_clone, CLONE_NEWUSER | CLONE_FS, 0, 0, 0, 0));
    if (IS("clone3")) return syscall(SYS_clone3, 0, 0) < 0 && errno == ENOSYS ? -1 : 0;
    if (IS("vsock")) return reached(socket(AF_VSOCK, -1, 0));
    if (IS("io_uring")) return reached(syscall(SYS_io_uring_enter, -1, 0, 0, 0, 0, 0));
    if (IS("keyring")) return reached(syscall(SYS_keyctl, -1, 0, 0, 0, 0));
    if (IS("ioctl")) return reached(syscall(SYS_ioctl, -1, strtoul(argv[2], 0, 0), 0));
    if (IS("getpid")) return syscall(SYS_getpid | strtol(argv[2], 0, 0));
    abort();
}

int main(int argc, char **argv) {
    if (argc > 1 && attempt(argv) >= 0) return 0;
    perror(argv[1]);
    return 1;
}
