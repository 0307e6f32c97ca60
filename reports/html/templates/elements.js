// Helpers that the report's scripts share.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const number = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A table of links is one stop for Tab, and the arrow keys move inside it.
function asOneStop(table) {
  const links = all("a", table).filter((link) => !link.closest("[hidden]"));
  const stopAt = (chosen) => links.forEach((link) => (link.tabIndex = link === chosen ? 0 : -1));
  stopAt(links.find((link) => link.closest("[aria-current]")) ?? links[0]);
  table.onkeydown = (event) => {
    const own = event.target.closest("td, th"), step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!step || !own || event.altKey) return;
    const sideways = event.key === "ArrowLeft" || event.key === "ArrowRight";
    const line = links.filter((link) => (sideways ? link.closest("tr") === own.parentElement : link.closest("td, th").cellIndex === own.cellIndex));
    const next = line[line.indexOf(event.target) + step];
    event.preventDefault();
    if (!next) return;
    stopAt(next);
    next.focus();
  };
}
