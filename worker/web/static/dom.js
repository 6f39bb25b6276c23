// Making and updating elements. Users' text enters the page only as text nodes.
"use strict";

const $ = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Leaves unchanged text alone, so that it can be selected while the page updates.
function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}


// Gives `list` a child for each item. A child stays with its key, so that when the order changes,
// the focus stays on the same item.
function fillList(list, items, make, fill, keyOf = (item, index) => index) {
  const focused = document.activeElement;
  const known = new Map([...list.children].map((child) => [child.key, child]));
  const children = items.map((item, index) => {
    const key = keyOf(item, index);
    const child = known.get(key) ?? Object.assign(make(), { key });
    known.delete(key);
    fill(child, item);
    return child;
  });
  for (const stale of known.values()) stale.remove();
  children.forEach((child, index) => list.children[index] === child || list.insertBefore(child, list.children[index]));
  // Moving an element takes the focus from it.
  if (focused !== document.activeElement && list.contains(focused)) focused.focus({ preventScroll: true });
}

// `choices` are [label, whether it is chosen, what a click does].
function fillChoice(group, choices) {
  fillList(group, choices, () => element("button"), (button, [label, pressed, onclick]) => {
    button.onclick = onclick;
    button.setAttribute("aria-pressed", pressed);
    write(button, label);
  });
}

// `terms` are [label, text, tone, tooltip].
function fillTerms(list, terms) {
  const make = () => element("div", "", element("dt"), element("dd"));
  fillList(list, terms, make, (term, [label, text, tone = "", tooltip = ""]) => {
    write(term.firstChild, label);
    write(term.lastChild, text);
    term.lastChild.className = tone;
    term.title = tooltip;
  });
}
