// What the layers of a map share.

import { createContext } from "preact";
import { useContext, useLayoutEffect } from "preact/hooks";

export const MapContext = createContext(null);

export const useMap = () => useContext(MapContext);

/** Keep the Leaflet layers that `make` returns on the map, until one of `inputs` changes. */
export function useLayers(make, inputs) {
  const map = useMap();
  useLayoutEffect(() => {
    const group = L.layerGroup(make()).addTo(map);
    return () => group.remove();
  }, inputs);
}

/** Leaflet takes a string for markup, so every name must reach it inside an element. */
export function text(content) {
  return Object.assign(document.createElement("span"), { textContent: content });
}

/** A marker that is drawn by its CSS class. */
export function pin(position, className, size, content = "", options = {}) {
  const icon = L.divIcon({ className, iconSize: [size, size], html: text(content) });
  return L.marker(position, { icon, keyboard: false, ...options });
}
