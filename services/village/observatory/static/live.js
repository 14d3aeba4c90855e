// Shows times in the reader's zone, and renews the parts of a page that are marked data-live. Pages work without it.
"use strict";

const format = (options) => new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit", ...options });
const [today, thisYear, anyYear] = [{}, { day: "numeric", month: "short" }, { day: "numeric", month: "short", year: "numeric" }].map(format);

function localise(root) {
  const now = new Date();
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const form = moment.toDateString() === now.toDateString() ? today : moment.getFullYear() === now.getFullYear() ? thisYear : anyYear;
    time.title = time.textContent;
    time.textContent = form.format(moment);
  }
}

// A reader keeps the keyboard's place, what was scrolled, and any text that is selected.
function renew(region, fresh) {
  const selection = getSelection();
  if (region.isEqualNode(fresh) || (!selection.isCollapsed && selection.containsNode(region, true))) return;
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const [near, href] = [focused?.closest("[id]").id, focused?.getAttribute("href")];
  const scrolled = [...region.querySelectorAll(".scroll")].map((one) => [one.id, one.scrollLeft, one.scrollTop]);
  region.replaceChildren(...fresh.childNodes);
  for (const [id, left, top] of scrolled) document.getElementById(id)?.scrollTo(left, top);
  if (focused) {
    const place = document.getElementById(near) ?? region;
    const same = href ? [...place.querySelectorAll("a")].find((link) => link.getAttribute("href") === href) : place;
    (same ?? place.querySelector("a"))?.focus({ preventScroll: true });
  }
}

function follow(button) {
  let source, again, isPaused = false;
  const show = (state) => { button.textContent = state; button.dataset.state = state; };

  // A browser allows six connections to a host, so a tab that is out of sight gives its own up.
  function connect() {
    source?.close();
    clearTimeout(again);
    button.title = isPaused ? "Resume live updates" : "Pause live updates";
    if (isPaused || document.hidden) return show("Paused");
    source = new EventSource(`/live?page=${encodeURIComponent(location.pathname + location.search)}`);
    source.onopen = () => show("Live");
    source.onerror = () => {
      show("Offline");
      if (source.readyState === EventSource.CLOSED) again = setTimeout(connect, 15000);
    };
    source.onmessage = (message) => {
      const page = new DOMParser().parseFromString(JSON.parse(message.data), "text/html");
      if (!page.querySelector("[data-live]")) return location.reload(); // the page is gone
      localise(page);
      for (const fresh of page.querySelectorAll("[data-live]")) {
        const region = document.getElementById(fresh.id);
        if (region) renew(region, fresh);
      }
    };
  }

  button.hidden = false;
  button.addEventListener("click", () => { isPaused = !isPaused; connect(); });
  document.addEventListener("visibilitychange", connect);
  connect();
}

localise(document);
if (document.querySelector("[data-live]")) follow(document.getElementById("live"));
