// The foot of a list: which items are shown, and the buttons to the others.
"use strict";

// `key` is the list's offset among the choices, and `none` what to say of an empty list.
function showPager(card, key, { offset, shown, matched, size, none = "" }) {
  const foot = card.querySelector(".foot");
  const [previous, next] = foot.querySelectorAll(".turn");
  const last = offset + shown;
  write(foot.firstElementChild, shown ? `${whole(offset + 1)}–${whole(last)} of ${whole(matched)}` : none);
  previous.hidden = next.hidden = !shown || (offset === 0 && last >= matched);
  foot.hidden = !shown && !none;
  previous.disabled = offset === 0;
  next.disabled = last >= matched;
  const turnTo = (to) => {
    choose({ [key]: `${to}` });
    card.querySelector(".scroll").scrollTop = 0;
    if (card.getBoundingClientRect().top < 0) card.scrollIntoView();
  };
  previous.onclick = () => turnTo(Math.max(0, offset - size));
  next.onclick = () => turnTo(offset + size);
}

// An old address may point past the end of a list.
const lastOffset = (matched, size) => Math.max(0, Math.ceil(matched / size) - 1) * size;
