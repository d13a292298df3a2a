// Package columns says what kubectl shows of an object in a table.
package columns
