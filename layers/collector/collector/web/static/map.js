// Draws the flats in data-pins on a Leaflet map. A source's text reaches it only as textContent.

const element = document.getElementById("map");
const pins = JSON.parse(element.dataset.pins);
const isSmall = element.classList.contains("small-map");
// A small map sits in a page that scrolls, so it leaves the wheel and a finger's drag to the page.
const map = L.map(element, {
  maxZoom: 18,
  scrollWheelZoom: !isSmall,
  dragging: !(isSmall && L.Browser.mobile),
});

map.attributionControl.setPrefix(false);
L.control.scale({ imperial: false, position: "topright" }).addTo(map);
L.tileLayer(element.dataset.tiles, {
  attribution: document.getElementById("map-credit").innerHTML,
  referrerPolicy: "origin", // OpenStreetMap refuses a request with no Referer
})
  .on("tileerror", () => (document.getElementById("no-tiles").hidden = false))
  .on("tileload", () => (document.getElementById("no-tiles").hidden = true))
  .addTo(map);

function label(text, kinds) {
  const html = Object.assign(document.createElement("span"), { textContent: text, className: kinds });
  return L.divIcon({ html, className: "anchor", iconSize: [0, 0], popupAnchor: [0, -10] });
}

const areaOf = (pin) => L.circle(pin.at, { radius: pin.km * 1000, className: "area", interactive: false });

async function showCard(marker, pin) {
  const reply = await fetch(pin.card).catch(() => null);
  marker.setPopupContent(reply?.ok ? await reply.text() : '<p class="card-body">This flat could not be loaded.</p>');
}

function markerOf(pin) {
  const kinds = ["pin", pin.km && "approximate", pin.saved && "saved"].filter(Boolean).join(" ");
  const icon = label(pin.label, kinds);
  const marker = L.marker(pin.at, { icon, pin, interactive: !isSmall, keyboard: !isSmall });
  if (isSmall) return marker;
  marker.bindPopup('<p class="card-body">Loading…</p>', { minWidth: 260, maxWidth: 260, closeButton: false });
  marker.on("popupopen", () => showCard(marker, pin));
  if (pin.km) {
    const area = areaOf(pin);
    marker.on("popupopen", () => area.addTo(map)).on("popupclose", () => area.remove());
  }
  return marker;
}

function clusterLabel(members) {
  const priced = members.filter((pin) => pin.price).sort((a, b) => a.price - b.price);
  const from = priced.length && priced.every((pin) => pin.unit === priced[0].unit) ? `\nfrom ${priced[0].label}` : "";
  return label(`${members.length} flats${from}`, members.every((pin) => pin.km) ? "pin cluster approximate" : "pin cluster");
}

// Coming back from a flat returns to the part of the map that was in view.
if (history.state?.zoom) map.setView(history.state.centre, history.state.zoom);
else if (isSmall && pins[0].km) map.fitBounds(L.latLng(pins[0].at).toBounds(pins[0].km * 2400));
else map.fitBounds(pins.map((pin) => pin.at), { padding: [24, 24], maxZoom: 15 });

if (isSmall) {
  markerOf(pins[0]).addTo(map);
  if (pins[0].km) areaOf(pins[0]).addTo(map);
} else {
  const clusters = L.markerClusterGroup({
    maxClusterRadius: 75,
    showCoverageOnHover: false,
    spiderfyDistanceMultiplier: 2.4,
    iconCreateFunction: (cluster) => clusterLabel(cluster.getAllChildMarkers().map((marker) => marker.options.pin)),
  });
  clusters.addLayers(pins.map(markerOf)).addTo(map);
  clusters.on("clusterkeypress", (event) => event.originalEvent.key === "Enter" && clusters.fire("click", { layer: event.layer }));
  map.on("moveend", () => history.replaceState({ centre: map.getCenter(), zoom: map.getZoom() }, ""));
}
