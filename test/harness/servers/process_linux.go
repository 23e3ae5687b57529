package servers

import "syscall"

// dieWithParent covers the exits that run no clean-up, such as a test's time-out.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
