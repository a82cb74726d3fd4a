"""What the tests ask of the page in any browser."""

PLACE = """() => [
    ...["search", "outcome"].map((id) => document.getElementById(id).value),
    document.getElementById("count").textContent,
    [...document.querySelectorAll(".case[open] .id")].map((id) => id.textContent),
]"""
# Browsers ignore a flood of history entries, and the list does not depend on them.
CLICK_EVERY_COUNT = """() => {
    history.pushState = history.replaceState = () => {};
    return [...document.querySelectorAll("td a, .tile")].map((link) => {
        link.click();
        return [link, document.getElementById("count")].map((it) => parseInt(it.textContent));
    });
}"""
BROKEN_WORDS = """() => [...document.querySelectorAll("th, td, dt")].flatMap((cell) => {
    const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), broken = [];
    for (let text; (text = texts.nextNode()); ) {
        for (const word of text.data.matchAll(/\\b\\w{2,12}\\b/g)) {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
        }
    }
    return broken;
})"""
