// Offers the reader's own time zone, which only the browser knows.
const offer = document.getElementById("zone");
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (offer && zone && zone !== "UTC") {
  const address = new URL(offer.href);
  address.searchParams.set("tz", zone);
  Object.assign(offer, { href: address, textContent: `Use ${zone}`, hidden: false });
}

// Going Back can bring the form as it was left, and not as the page was drawn.
addEventListener("pageshow", (event) => event.persisted && document.getElementById("controls")?.reset());
