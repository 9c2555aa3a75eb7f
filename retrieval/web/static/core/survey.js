// The lists that every screen needs: the survey's photos, and the names that a person may mean.
import { Resource } from "./requests.js";
import { state } from "./state.js";

function takeOverview({ visits, species }) {
  const photos = visits.flatMap((visit) => visit.photos.map((photo) => ({ ...photo, visit })));
  Object.assign(state, { visits, photos, species });
}

export const indexVersion = () => state.status.survey?.indexVersion;

export const overview = new Resource(() => state.status.survey && "overview", { onReply: takeOverview });

export const knownNames = new Resource(() => state.status.survey && "names", {
  version: indexVersion,
  onReply: (names) => (state.names = names),
});
