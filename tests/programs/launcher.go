// Runs each argument as a command of the shell, all at once.
package main

import (
	"log"
	"os"
	"os/exec"
)

func main() {
	var workers []*exec.Cmd
	for _, command := range os.Args[1:] {
		worker := exec.Command("bash", "-c", command)
		worker.Stdout, worker.Stderr = os.Stdout, os.Stderr
		if err := worker.Start(); err != nil {
			log.Fatal(err)
		}
		workers = append(workers, worker)
	}
	for _, worker := range workers {
		if err := worker.Wait(); err != nil {
			log.Fatal(err)
		}
	}
}
