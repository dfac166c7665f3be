// With a second argument, inner allocates and yields, so the runtime keeps switching stacks.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
)

type cart struct{ churn bool }

var kept []*int

func cpuMilliseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1e6
}

//go:noinline
func inner(churn bool) (total int) {
	if churn {
		kept = make([]*int, 20000)
		runtime.Gosched()
		return len(kept)
	}
	for i := 0; i < 1000000; i++ {
		total += i ^ total
	}
	return total
}

//go:noinline
func (c *cart) middle(milliseconds int64) {
	for cpuMilliseconds() < milliseconds {
		inner(c.churn)
	}
}

//go:noinline
func outer(milliseconds int64) {
	(&cart{len(os.Args) > 2}).middle(milliseconds)
}

func main() {
	milliseconds, _ := strconv.ParseInt(os.Args[1], 10, 64)
	outer(milliseconds)
}
