// Shows times in the reader's zone, keeps a page up to date, and reads out charts. Pages work without it.
"use strict";

const RETRY_MILLISECONDS = 15000;
const SILENCE_MILLISECONDS = 60000;
const SESSION_CHECK_MILLISECONDS = 10000;

// Times

const CLOCK = { hour: "numeric", minute: "2-digit" };
const DATE = { day: "numeric", month: "short" };
const makeFormat = (options) => new Intl.DateTimeFormat(undefined, options);
const TODAY = makeFormat(CLOCK);
const THIS_YEAR = makeFormat({ ...DATE, ...CLOCK });
const ANY_YEAR = makeFormat({ ...DATE, ...CLOCK, year: "numeric" });
const AXIS_FORMATS = {
  hour: TODAY,
  day: makeFormat({ weekday: "short", ...CLOCK }),
  week: makeFormat(DATE),
  month: makeFormat(DATE),
  year: makeFormat({ month: "short", year: "numeric" }),
};

function formatTime(moment) {
  const now = new Date();
  if (moment.toDateString() === now.toDateString()) return TODAY.format(moment);
  return (moment.getFullYear() === now.getFullYear() ? THIS_YEAR : ANY_YEAR).format(moment);
}

function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    time.title = time.textContent;
    time.textContent = AXIS_FORMATS[time.dataset.span]?.format(moment) ?? formatTime(moment);
  }
}

// Charts

const readValues = (plot) => plot.dataset.values.split("|");
let pointedAt = null;

function showValue(plot, wanted) {
  const values = readValues(plot);
  const index = Math.max(0, Math.min(wanted, values.length - 1));
  const place = Number(plot.dataset.first) + index * Number(plot.dataset.step);
  const when = plot.dataset.unit === "tick" ? `Tick ${place}` : formatTime(new Date(place * 1000));
  plot.dataset.index = index;
  plot.style.setProperty("--at", `${(100 * (index + 0.5)) / values.length}%`);
  plot.querySelector("output").textContent = `${when}: ${values[index] || "not measured"}`;
}

function showValueAtPointer(plot, x) {
  const box = plot.getBoundingClientRect();
  showValue(plot, Math.floor((readValues(plot).length * (x - box.left)) / box.width));
}

function followPointer(event) {
  const plot = event.target.closest?.(".plot");
  pointedAt = plot ? { id: plot.id, x: event.clientX } : null;
  if (plot) showValueAtPointer(plot, event.clientX);
}

document.addEventListener("pointermove", followPointer);
document.addEventListener("pointerdown", followPointer);
document.addEventListener("focusin", ({ target }) => {
  if (target.matches(".plot")) showValue(target, Number(target.dataset.index ?? readValues(target).findLastIndex(Boolean)));
});
document.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (!move || !event.target.matches(".plot")) return;
  event.preventDefault();
  showValue(event.target, Number(event.target.dataset.index) + move);
});

// Renewing the parts of a page that are marked data-live

const listRegions = (page) => [...page.querySelectorAll("[data-live]")];
const isSignedIn = (page) => page.querySelector('form[action="/sign-out"]') !== null;
const describeLayout = (page) => [isSignedIn(page), ...listRegions(page).map((region) => region.id)].join();
// The fresh version of each region that has not been put in yet, by its id.
const waiting = new Map();

// Returns a function that scrolls whatever the reader was looking at back to where it was on the screen.
function markReadingPlace() {
  if (scrollY === 0) return () => {};
  const innermost = [...document.querySelectorAll("main [id]:not(:has([id]))")];
  const marks = innermost
    .map((element) => ({ id: element.id, box: element.getBoundingClientRect() }))
    .filter(({ box }) => box.bottom > 0 && box.top < innerHeight)
    .sort((first, second) => Math.abs(first.box.top) - Math.abs(second.box.top));
  return () => {
    const mark = marks.find(({ id }) => document.getElementById(id));
    if (mark) scrollBy(0, document.getElementById(mark.id).getBoundingClientRect().top - mark.box.top);
  };
}

// Returns a function that gives the keyboard's focus to the new version of the element that has it now.
function markFocus(region) {
  const focused = document.activeElement;
  if (!region.contains(focused)) return () => {};
  const near = focused.closest("[id]");
  const listAlike = (place) => [...place.querySelectorAll(focused.localName)].filter((element) => element.getAttribute("href") === focused.getAttribute("href"));
  const number = listAlike(near).indexOf(focused);
  return () => {
    const place = document.getElementById(near.id) ?? region;
    const same = near === focused ? place : listAlike(place)[number];
    if (same && focused.dataset.index) same.dataset.index = focused.dataset.index;
    (same ?? place.querySelector("a"))?.focus({ preventScroll: true });
  };
}

function renew(region, fresh) {
  const opened = [...region.querySelectorAll("details")].map((details) => details.open);
  fresh.querySelectorAll("details").forEach((details, number) => { details.open = opened[number] ?? details.open; });
  if (region.isEqualNode(fresh)) return;
  const restoreFocus = markFocus(region);
  const scrolled = [...region.querySelectorAll(".scroll")].map((area) => [area.id, area.scrollLeft, area.scrollTop]);
  region.replaceChildren(...fresh.childNodes);
  for (const [id, left, top] of scrolled) document.getElementById(id)?.scrollTo(left, top);
  restoreFocus();
}

// A region in which the reader has selected text goes on waiting, since renewing it would end the selection.
function renewWaiting() {
  if (waiting.size === 0) return;
  const selection = getSelection();
  const restorePlace = markReadingPlace();
  for (const [id, fresh] of waiting) {
    const region = document.getElementById(id);
    if (!selection.isCollapsed && selection.containsNode(region, true)) continue;
    waiting.delete(id);
    renew(region, fresh);
  }
  restorePlace();
  const plot = pointedAt && document.getElementById(pointedAt.id);
  if (plot) showValueAtPointer(plot, pointedAt.x);
}

// This is for a page that has become another, as when the session has ended. What was typed into a letter is kept.
function replacePage(page) {
  const LETTER = 'main:has(input[name="form"])';
  if (document.querySelector(LETTER)) page.querySelector(LETTER)?.replaceWith(document.querySelector(LETTER));
  waiting.clear();
  document.title = page.title;
  document.body.replaceChildren(...page.body.childNodes);
  connect();
}

function takePage(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const hasFailed = page.querySelector("[data-failed]") !== null;
  const isSameViewer = isSignedIn(page) === isSignedIn(document);
  localise(page);
  if (hasFailed && isSameViewer) return showState("Offline");
  if (describeLayout(page) !== describeLayout(document)) return replacePage(page);
  for (const fresh of listRegions(page)) waiting.set(fresh.id, fresh);
  renewWaiting();
  showState("Live");
}

document.addEventListener("selectionchange", renewWaiting);

// The stream of pages

let source = null;
let retry = null;
let isFollowed = false;
let isPaused = false;

function showState(state) {
  const button = document.getElementById("live");
  button.textContent = state;
  button.dataset.state = state;
  button.title = isPaused ? "Resume live updates" : "Pause live updates";
  button.hidden = !isFollowed;
}

function connectAgainIn(milliseconds) {
  clearTimeout(retry);
  retry = setTimeout(connect, milliseconds);
}

// A browser allows six connections to a host, so a tab that is out of sight gives its own up.
function connect() {
  source?.close();
  clearTimeout(retry);
  // A page that was live is followed even when it has gone or failed, since it may come back.
  isFollowed ||= listRegions(document).length > 0;
  if (!isFollowed) return;
  if (isPaused || document.hidden) return showState("Paused");
  source = new EventSource(`/live?page=${encodeURIComponent(location.pathname + location.search)}`);
  // A connection that died without a word looks like a quiet village, so a silent one is replaced.
  connectAgainIn(SILENCE_MILLISECONDS);
  source.onmessage = (message) => {
    connectAgainIn(SILENCE_MILLISECONDS);
    takePage(JSON.parse(message.data));
  };
  source.onerror = () => {
    showState("Offline");
    if (source.readyState === EventSource.CLOSED) connectAgainIn(RETRY_MILLISECONDS);
  };
  showState("Connecting");
}

// The session

// Each page that opens tells the other tabs, since signing in or out ends in one.
const tabs = new BroadcastChannel("village");

async function checkSession() {
  try {
    const answer = await fetch("/signed-in");
    if (!answer.ok || (await answer.json()) === isSignedIn(document)) return;
    const page = await fetch(location.href, { headers: { Accept: "text/html" } });
    takePage(await page.text());
  } catch {
    // The village is away, and the next check will tell.
  }
}

tabs.onmessage = checkSession;
setInterval(() => {
  if (isSignedIn(document) && !document.hidden) checkSession();
}, SESSION_CHECK_MILLISECONDS);
document.addEventListener("visibilitychange", () => {
  connect();
  if (!document.hidden) checkSession();
});

// Buttons

async function copyCommand(button) {
  const command = button.parentElement.querySelector("code");
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(command); // without TLS, only the loopback has a clipboard
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copyCommand(target);
  if (target.id === "live") {
    isPaused = !isPaused;
    connect();
  }
});

localise(document);
tabs.postMessage("opened");
connect();
