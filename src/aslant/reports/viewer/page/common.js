// What the page's modules share. The map's latitude and longitude are an image's y and x.

/** The response, or an error with the server's one-line message. */
export async function request(path, options) {
  const response = await fetch(path, options).catch((error) => {
    throw options?.signal?.aborted ? error : new Error("The viewer has stopped.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const requestJson = async (path, options) => (await request(path, options)).json();

export const byId = (id) => document.getElementById(id);

/** Strings among the children become text, never markup. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const number = (value, decimals = 0) =>
  value.toLocaleString("en-GB", {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  });

/** Leaflet's SVG overlay pins any element to the map, and scales it during a zoom. */
export const pinned = (canvas, bounds, options) => L.svgOverlay(canvas, bounds, options);
