// Process 1 of the guest: mounts what the tests need, runs them, and ends the machine.

#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <cstdio>

namespace {

bool mount_system_folders() {
  return mount("devtmpfs", "/dev", "devtmpfs", 0, nullptr) == 0 &&
         mount("proc", "/proc", "proc", 0, nullptr) == 0 &&
         mount("sysfs", "/sys", "sysfs", 0, nullptr) == 0;
}

/// The exit status as a shell gives it.
int run_tests() {
  const pid_t child = fork();
  if (child == 0) {
    execl("/tests", "/tests", nullptr);
    std::perror("guest: cannot start the tests");
    _exit(127);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return 127;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

int main() {
  if (getpid() != 1) {
    std::fputs("This is a guest machine's init. Run `make guest`.\n", stderr);
    return 1;
  }
  utsname system{};
  if (mount_system_folders() && uname(&system) == 0) {
    const int status = run_tests();
    std::printf("\nguest: the tests exited with %d in Linux %s\n", status, system.release);
  } else {
    std::perror("guest: cannot mount");
  }
  std::fflush(stdout);
  tcdrain(STDOUT_FILENO);
  return reboot(RB_AUTOBOOT);
}
