// Ferry moves messages between brokers exactly once and in order.
package main

import (
	"os"

	"github.com/ferry/ferry/internal/app/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
