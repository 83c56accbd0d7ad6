// What the Review page holds for one name: the queues with their verdicts, their unsaved notes, and their place.
class Reviewer {
  // Until `load`, it has the runs of `queues`, but none of the verdicts.
  constructor(name, queues = {}) {
    const bare = Object.entries(queues).map(([group, runs]) => [group, runs.map(({ run_key }) => ({ run_key }))]);
    Object.assign(this, { name, queues: Object.fromEntries(bare), isLoaded: false, drafts: new Map() });
  }

  async load() {
    this.queues = await api(`queues?reviewer=${encodeURIComponent(this.name)}`);
    this.isLoaded = true;
  }

  stored(key) {
    return Object.values(this.queues).flat().find((run) => run.run_key === key) ?? {};
  }

  // Every run as a place to go to, group after group.
  get places() {
    return Object.entries(this.queues).flatMap(([group, runs]) =>
      runs.map((run) => ({ group, key: run.run_key, isJudged: Boolean(run.verdict) })),
    );
  }

  beside(view, by) {
    const { places } = this;
    return places[places.findIndex(({ key }) => key === view.key) + by];
  }

  firstToJudge(group) {
    const places = this.places.filter((place) => place.group === group);
    return places.find((place) => !place.isJudged) ?? places[0];
  }

  // The first run with no verdict after `view`, or else before it.
  nextToJudge(view) {
    const { places } = this, at = places.findIndex(({ key }) => key === view?.key);
    return [...places.slice(at + 1), ...places].find((place) => !place.isJudged);
  }

  remember(key, isDone) {
    sessionStorage.setItem(`place:${person(this.name)}`, JSON.stringify({ key, isDone }));
  }

  // Where they were in this tab, or else at their first run with no verdict. With no such run, they are done.
  get start() {
    const left = JSON.parse(sessionStorage.getItem(`place:${person(this.name)}`));
    const place = this.places.find(({ key }) => key === left?.key);
    if (place && !left.isDone) return place;
    const last = place ?? this.places.at(-1);
    return this.nextToJudge() ?? (last && { ...last, isDone: true });
  }
}

// As for the server, `Kim` and `kim` are one reviewer.
const person = (name) => name.normalize("NFKC").toLowerCase().replace(/\s+/g, " ");
const reviewers = new Map();
const hasDrafts = () => [...reviewers.values()].some(({ drafts }) => drafts.size);

function reviewerNamed(name, queues) {
  if (!reviewers.has(person(name))) reviewers.set(person(name), new Reviewer(name, queues));
  return Object.assign(reviewers.get(person(name)), { name });
}
