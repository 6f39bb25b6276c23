// The questions put to a stream's θ. An answer is shown only beside the question that it answers.
"use strict";

const MAX_NUMBER = 1e9;

// Each takes what was typed, and gives it as the API takes it, or null.
function readWholeNumber(text) {
  const digits = /^\d{1,3}(,\d{3})+$/.test(text.trim()) ? text.replaceAll(",", "") : text;
  const number = Number(digits);
  return Number.isInteger(number) && number >= 1 && number <= MAX_NUMBER ? `${number}` : null;
}

function readOutcomes(text) {
  const outcomes = text.replace(/[\s,]/g, "");
  return /^[01]+$/.test(outcomes) ? [...outcomes].join() : null;
}

const NUMBER_QUESTION = { read: readWholeNumber, hint: "needs a whole number, 1 to 1e9" };
// By the id of the input, which is also its name in the address and in the API.
const QUESTIONS = {
  among: NUMBER_QUESTION,
  cases: NUMBER_QUESTION,
  data: { read: readOutcomes, hint: "needs 0s and 1s" },
};

const typedQuestion = (id) => QUESTIONS[id].read(chosen[id]);

// `answered` has the questions that `answers` are for. A report's are fixed, and it gives none.
function showAnswers(answers, answered) {
  const recruits = (number) => (number == null ? "never" : whole(number));
  const show = (id, question, text) => {
    const typed = answered && question ? typedQuestion(question) : undefined;
    $(id).className = typed === null ? "bad" : "";
    if (typed === null) write($(id), QUESTIONS[question].hint);
    else if (!answers) write($(id), "–");
    else write($(id), typed === answered?.[question] ? text() : "…");
  };
  show("chances", null, () => `${share(answers.p1)} · ${share(answers.p0)}`);
  show("most-likely", null, () => answers.most_likely.join(" or "));
  show("at-least-one", "among", () => share(answers.at_least_one));
  show("recruits", "cases", () => recruits(answers.expected_recruits));
  show("recruits-sure", "cases", () => recruits(answers.recruits_95));
  show("log-probability", "data", () => (answers.log_probability == null ? "−∞" : precise(answers.log_probability)));
  for (const id in answered ? QUESTIONS : {}) $(id).setAttribute("aria-invalid", typedQuestion(id) === null);
}
