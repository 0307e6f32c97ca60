// Gives each command and snippet a copy button, and points a command at where this page now lies.
const Commands = (() => {
  const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\"'\"'")}'`);

  function locate(path) {
    const address = new URL(path.dataset.path.split("/").map(encodeURIComponent).join("/"), location);
    path.textContent = quoted(decodeURIComponent(address.pathname));
  }

  async function copy(code, button) {
    getSelection().selectAllChildren(code);
    // Where the clipboard is refused, the text stays selected for the user to copy.
    button.textContent = await Promise.resolve().then(() => navigator.clipboard.writeText(code.textContent)).then(() => "copied", () => "selected");
  }

  function adopt(part) {
    if (location.protocol === "file:") {
      part.querySelectorAll("[data-path]").forEach(locate);
      for (const note of part.querySelectorAll(".relative")) note.hidden = true;
    }
    for (const code of part.querySelectorAll(".command code")) {
      const button = Object.assign(document.createElement("button"), { type: "button", textContent: "copy" });
      button.onclick = () => copy(code, button);
      code.before(button);
    }
  }

  adopt(document);
  return { adopt };
})();
