// Package page has only tests. They open the HTML report in headless Chromium, and need the build tag
// "browser": see make test-page.
package page
