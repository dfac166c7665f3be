// The shop's stock. /fault/NAME/MILLISECONDS has it do something unusual.
package main

import (
	"crypto/sha256"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

var faults sync.Map

func isOn(name string) bool {
	until, found := faults.Load(name)
	return found && time.Now().Before(until.(time.Time))
}

//go:noinline
func recountShelves() (sum [32]byte) {
	for i := 0; i < 700000; i++ {
		sum = sha256.Sum256(sum[:])
	}
	return sum
}

func showStock(reply http.ResponseWriter, _ *http.Request) {
	if isOn("warehouse") {
		time.Sleep(800 * time.Millisecond)
	}
	if isOn("recount") {
		recountShelves()
	}
	fmt.Fprint(reply, 7)
}

func beginFault(_ http.ResponseWriter, request *http.Request) {
	parts := strings.Split(request.URL.Path, "/")
	milliseconds, _ := strconv.Atoi(parts[3])
	faults.Store(parts[2], time.Now().Add(time.Duration(milliseconds)*time.Millisecond))
}

func main() {
	if len(os.Args) > 1 {
		log.Fatal("there is no such warehouse")
	}
	http.HandleFunc("/stock", showStock)
	http.HandleFunc("/fault/", beginFault)
	log.Fatal(http.ListenAndServe(":80", nil))
}
