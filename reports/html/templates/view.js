// The selection, the open sections and the place on the page. The address holds all of it.
const View = (() => {
  const KEYS = ["q", "op", "backend", "dtype", "opset", "status"];
  const bar = document.getElementById("bar");
  const controls = all("[data-key]", bar);
  const openAtFirst = all("details[open]");
  let now = {};
  let typing = false;
  let onChange;

  // "#name" is short for "#at=name", so that links also work without this script.
  function parsed(hash) {
    if (!hash.includes("=")) return { at: hash.slice(1) };
    const { plot, on, ...rest } = Object.fromEntries(new URLSearchParams(hash.slice(1)));
    return { ...(plot && { dtype: plot }), ...(on && { backend: on }), ...rest }; // As earlier pages wrote them.
  }

  const written = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;
  const address = (changes) => written({ ...now, open: "", at: "", ...changes });
  const linksIn = (part) => all('a[href^="#"]', part).map((link) => [link, parsed(link.hash)]);
  const links = linksIn(document);

  function adopt(part) {
    for (const [link, changes] of linksIn(part)) {
      links.push([link, changes]);
      link.href = address(changes);
    }
  }

  function show() {
    for (const control of controls) {
      const value = now[control.dataset.key] ?? "";
      // A link from another run may name what this one lacks.
      if (control.options && ![...control.options].some((option) => option.value === value)) control.add(new Option(value));
      if (control.value !== value) control.value = value;
    }
    // So that a link which is copied or opened in a new tab keeps the selection too.
    for (const [link, changes] of links) link.href = address(changes);
    onChange();
  }

  function remember(changes) {
    const open = all("details[id][open]").filter((each) => !openAtFirst.includes(each)).map((each) => each.id);
    now = { ...now, ...changes, open: open.join(" ") };
    history.replaceState(null, "", written(now));
  }

  function reveal() {
    const target = document.getElementById(now.at);
    if (!target) return;
    for (let each = target; each; each = each.parentElement) {
      each.hidden = false;
      if (each.matches("details")) each.open = true;
    }
    const focus = target.querySelector(":scope > summary") ?? Object.assign(target, { tabIndex: -1 });
    focus.focus({ preventScroll: true });
    target.scrollIntoView();
  }

  function follow() {
    const left = history.state;
    now = parsed(location.hash);
    typing = false;
    for (const id of now.open?.split(" ") ?? []) document.getElementById(id)?.setAttribute("open", "");
    show();
    document.body.classList.add("read");
    if (left) scrollTo(0, left.y);
    else reveal();
    if (location.hash || left) remember({});
  }

  // So that Back returns to the same place.
  const markPlace = () => history.replaceState({ y: scrollY }, "");
  const topOf = (each) => each.getBoundingClientRect().top;

  // What is being read stays where it is, while the sections above it grow or shrink.
  // If all of that goes, the heading of its section takes its place.
  function holdingStill(change) {
    const free = Math.max(bar.getBoundingClientRect().bottom, 0), middle = (free + innerHeight) / 2;
    const heading = all("main h2[id]").findLast((each) => topOf(each) < middle);
    const rows = heading ? all("details[id], #squares tr[data-op]", heading.closest("section") ?? heading) : [];
    const inView = [heading, ...rows].filter((each) => each?.checkVisibility() && each.getBoundingClientRect().bottom > free && topOf(each) < innerHeight);
    const tops = new Map(inView.map((each) => [each, topOf(each)]));
    change(inView.find((each) => each.open)?.id ?? heading?.id);
    const held = inView.find((each) => each.checkVisibility());
    if (held) scrollBy(0, topOf(held) - tops.get(held));
    else heading?.scrollIntoView();
  }

  // Each choice is a step for Back, and so is a search, however many keys it took.
  function select(changes) {
    const isTyped = Object.keys(changes).join() === "q";
    if (!(isTyped && typing)) {
      markPlace();
      history.pushState(null, "");
    }
    typing = isTyped;
    holdingStill((at) => {
      remember({ ...changes, at });
      show();
    });
  }

  function start(listener) {
    onChange = listener;
    for (const control of controls) control.addEventListener("input", () => select({ [control.dataset.key]: control.value }));
    bar.querySelector("button").addEventListener("click", () => select(Object.fromEntries(KEYS.map((key) => [key, ""]))));
    for (const details of all("details[id]")) {
      details.firstElementChild.addEventListener("click", () => setTimeout(() => remember({ at: details.open ? details.id : "" })));
    }
    // A link to the present address changes nothing, but must still lead to its place.
    addEventListener("click", (event) => {
      const link = event.target.closest('a[href^="#"]');
      if (link?.href === location.href) reveal();
      else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) markPlace();
    });
    history.scrollRestoration = "manual";
    addEventListener("hashchange", follow);
    const measure = () => document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`);
    new ResizeObserver(measure).observe(bar);
    measure();
    follow();
  }

  return { start, adopt, address, get: (key) => now[key] ?? "", isNarrowed: () => KEYS.some((key) => now[key]) };
})();
