// The list of alerts.
"use strict";

const ALERTS_A_PAGE = 30;
const ALERT_ICONS = { ...ARROWS, firing: "●", resolved: "✓" };

function makeAlert() {
  const parts = ["", "name", "quiet", "what quiet"].map((className) => element("span", className));
  parts.at(-1).append(element("span"), element("time"));
  return element("li", "", element("button", "", ...parts));
}

function fillAlert({ firstChild: button }, alert) {
  const [icon, name, when, what] = button.children;
  const tone = alert.direction ?? alert.state;
  const onset = alert.type === "shift" ? `since ${timeline.exact(onsetOf(alert))}` : "";
  button.onclick = () => chooseStream(alert.stream);
  button.title = timeline.exact(placeOf(alert));
  icon.className = tone;
  write(icon, ALERT_ICONS[tone]);
  write(name, alert.stream);
  write(when, timeline.nowMs == null ? button.title : timeline.brief(placeOf(alert)));
  write(what.firstChild, alert.words + (onset && ", "));
  write(what.lastChild, onset);
}


const fillAlerts = (list, alerts) => fillList(list, alerts, makeAlert, fillAlert, ({ id }) => id);

// `unknown` says why an empty page does not mean that there are no alerts.
function showAlerts({ alerts, offset, total, learning }, unknown = "") {
  fillAlerts($("alerts"), alerts);
  const words = [];
  if (total) words.push(whole(total) + (learning ? " in all" : ""));
  else if (unknown) words.push(unknown.toLowerCase());
  if (learning) words.push(`${whole(learning)} ${learning === 1 ? "stream is" : "streams are"} still learning`);
  write($("alert-count"), words.join(" · ") || "none");
  write($("jump-alerts"), total ? `Alerts · ${count(total)}` : "Alerts");
  showPager($("alert-card"), "alert_offset", { offset, shown: alerts.length, matched: total, size: ALERTS_A_PAGE });
  $("save-alerts").hidden = !total;

  const own = chosen.alerts === "own";
  write($("alert-title"), own ? `Alerts of ${chosen.name}` : "Alerts");
  $("every-alert").hidden = !own;
  $("every-alert").onclick = () => choose({ alerts: "every", alert_offset: "0" });
}

// The newest few, in the stream's own panel.
function showOwnAlerts({ alerts, alert_count: total }) {
  $("own").hidden = !total;
  fillAlerts($("own-alerts"), alerts);
  $("more-own").hidden = total <= alerts.length;
  write($("more-own"), `List all ${whole(total)}`);
  $("more-own").onclick = () => {
    choose({ alerts: "own", alert_offset: "0" });
    bringIntoView($("alert-card"));
  };
}

function alertCells(alert) {
  const { stream, type, direction, state, words, id } = alert;
  const onset = type === "shift" ? timeline.stamp(onsetOf(alert)) : null;
  return Object.entries({ time: timeline.stamp(placeOf(alert)), stream, type, change: direction ?? state, onset, words, id });
}
