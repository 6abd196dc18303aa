// Command saas makes up the data of the example, and works out its invoices without Errata.
//
//	go run . [-customers N] usage|prices|usage-fixes|price-fixes|invoices|restated-invoices
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"time"
	_ "time/tzdata" // Some machines have no zones of their own.
)

func main() {
	count := flag.Int("customers", 5000, "how many customers there are")
	flag.Parse()
	customers, err := makeCustomers(*count)
	if err != nil {
		log.Fatal(err)
	}
	out := bufio.NewWriter(os.Stdout)
	switch flag.Arg(0) {
	case "usage":
		printLines(out, inOrder(customers, func(c customer) []event { return c.events }))
	case "usage-fixes":
		printLines(out, inOrder(customers, func(c customer) []event { return c.fixes }))
	case "prices":
		printLines(out, prices)
	case "price-fixes":
		printLines(out, priceFixes)
	case "invoices":
		printInvoices(out, customers, prices)
	case "restated-invoices":
		for i := range customers {
			customers[i].applyFixes()
		}
		printInvoices(out, customers, slices.Concat(prices, priceFixes))
	default:
		log.Fatal("name usage, prices, usage-fixes, price-fixes, invoices or restated-invoices")
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}

func inOrder(customers []customer, eventsOf func(customer) []event) (events []event) {
	for _, c := range customers {
		events = append(events, eventsOf(c)...)
	}
	slices.SortStableFunc(events, byTime)
	return events
}

// printLines prints NDJSON. The writer keeps any error.
func printLines[T any](out io.Writer, lines []T) {
	for _, line := range lines {
		_ = json.NewEncoder(out).Encode(line)
	}
}

// printInvoices prints the invoices that end by April as Errata's CSV has them, in any order.
func printInvoices(out io.Writer, customers []customer, prices []price) {
	const layout = "2006-01-02T15:04:05.000Z"
	april := time.Date(2024, time.April, 1, 0, 0, 0, 0, time.UTC)
	_, _ = fmt.Fprintln(out, "key.0,key.1,key.2,start,end,phase,count,due")
	for _, c := range customers {
		for month := 0; !c.cycleStart(month + 1).After(april); month++ {
			start := c.cycleStart(month)
			end := c.cycleStart(month + 1)
			parts, due := invoice(c.events, prices, start, end)
			_, _ = fmt.Fprintf(out, "%s,%s,%s,%s,%s,final,%d,%s\n",
				c.name, c.signup.Format(time.DateOnly), c.signup.Location(), start.UTC().Format(layout), end.UTC().Format(layout), parts, due)
		}
	}
}
