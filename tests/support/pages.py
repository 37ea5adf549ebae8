"""Questions about what a page really looks like."""

_GREEN = """() => [...document.querySelectorAll("main *")].filter((element) => {
    if (!element.checkVisibility()) return false;
    const style = getComputedStyle(element);
    return [style.color, style.backgroundColor].some((colour) => {
        const [red, green, blue] = colour.match(/[0-9.]+/g).map(Number);
        return green > red + 12 && green > blue + 8;
    });
}).map((element) => element.closest("[id], section, li").outerHTML.slice(0, 80))"""


def green_parts(page):
    return page.evaluate(_GREEN)


def verdict_shown(page):
    return page.locator(".verdict-word:visible")


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
