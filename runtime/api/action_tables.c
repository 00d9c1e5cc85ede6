/* The actions, in words for an agent. runtime/guest/gui carries them out. */
#include "runtime/api/action.h"

/* clang-format off */
#define URL { "url", "The whole address, such as https://example.com/" }
#define SELECTOR { "selector", "A CSS selector; its first visible match in the top frame is used" }
#define TAB { "tab", "The tab's number, as the list of tabs shows it", PARAMETER_NUMBER }
#define POINT { { "x", "Pixels from the left, 0 to 1279", PARAMETER_NUMBER }, \
		{ "y", "Pixels from the top, 0 to 799", PARAMETER_NUMBER } }

const struct action browser_actions[] = {
	{ "navigate", "Load a page in the current tab; gives its final URL, HTTP status and title",
	  { URL } },
	{ "back", "Go back one page in the current tab" },
	{ "text", "Read the visible text of the current page" },
	{ "html", "Read the current page's HTML as it now stands, to find selectors in" },
	{ "wait", "Wait until an element is visible, for a page that fills itself in later",
	  { SELECTOR } },
	{ "click", "Click an element, and wait for any page that this loads", { SELECTOR } },
	{ "type", "Replace the text of a field, or choose an option of a <select>",
	  { SELECTOR, { "text", "The text, or the option's label; it is not logged" } } },
	{ "key", "Press a key in the page, such as Enter to submit the field last typed in",
	  { { "key", "Such as Enter, Tab, Escape, ArrowDown, PageDown, a or Control+a" } } },
	{ "eval", "Run JavaScript in the page; gives its last value, awaited, and an object as JSON",
	  { { "script", "An expression or statements, as in the console; it may use await" } } },
	{ "screenshot", "Take a picture of what the current tab shows", .yields = YIELDS_PNG },
	{ "tabs", "List the tabs by number, URL and title; * marks the current one" },
	{ "new_tab", "Load a page in a new tab, which becomes the current one", { URL } },
	{ "switch_tab", "Make another tab the current one", { TAB } },
	{ "close_tab", "Close a tab, and list those that remain", { TAB } },
	{ 0 },
};

const struct action desktop_actions[] = {
	{ "start", "Start the desktop if it is not running; gives its size and its windows" },
	{ "launch", "Start a program on the desktop, and wait for its window",
	  { { "command", "The program and its arguments", PARAMETER_WORDS } } },
	{ "click", "Click at a point; keys then go to the window there", POINT },
	{ "double_click", "Double-click at a point", POINT },
	{ "right_click", "Click the right button at a point", POINT },
	{ "scroll_up", "Turn the wheel up five notches at a point", POINT },
	{ "scroll_down", "Turn the wheel down five notches at a point", POINT },
	{ "type", "Type text into the window last clicked",
	  { { "text", "The text; it is not logged" } } },
	{ "key", "Press a key in the window last clicked",
	  { { "key", "By its X name, such as Return, Tab, Escape, Page_Down or ctrl+l" } } },
	{ "screenshot", "Take a picture of the whole desktop", .yields = YIELDS_PNG },
	{ 0 },
};
/* clang-format on */
