// Go's outer and middle call inner in C, which runs on another stack.
package main

/*
#include "../spin.h"

DISTINCT void inner(double milliseconds)
{
	spin_ms(milliseconds);
}
*/
import "C"

import (
	"os"
	"strconv"
)

//go:noinline
func middle(milliseconds float64) {
	C.inner(C.double(milliseconds))
}

//go:noinline
func outer(milliseconds float64) {
	middle(milliseconds)
}

func main() {
	milliseconds, _ := strconv.ParseFloat(os.Args[1], 64)
	outer(milliseconds)
}
