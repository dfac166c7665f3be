// Go's outer calls middle in C, which calls back into Go. That happens twice over.
package main

// void middle(int again);
import "C"

//go:noinline
func inner() {
	for i := 0; i < 500000000; i++ {
	}
}

//export back
func back(again C.int) {
	if again != 0 {
		C.middle(0)
	} else {
		inner()
	}
}

//go:noinline
func outer() {
	C.middle(1)
}

func main() {
	outer()
}
