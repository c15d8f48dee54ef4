// The types of client.js. Parameters and answers have the names of the HTTP API, which /docs describes.

export class ClsiError extends Error {
  constructor(
    code: string,
    message: string,
    details?: { status?: number; requestId?: string; retryAfter?: number; cause?: unknown },
  );
  /** Stable, such as `collection_not_found`. */
  code: string;
  status?: number;
  /** Finds the request in the service's log. */
  requestId?: string;
  /** The seconds to wait before trying again. */
  retryAfter?: number;
}
export class InvalidInput extends ClsiError {}
export class Unauthenticated extends ClsiError {}
export class Forbidden extends ClsiError {}
export class NotFound extends ClsiError {}
export class Conflict extends ClsiError {}
export class Gone extends ClsiError {}
export class TooLarge extends ClsiError {}
export class Busy extends ClsiError {}
export class Unavailable extends ClsiError {}
/** The service could not be reached, or the browser did not let the page call it. */
export class NoAnswer extends Unavailable {}
/** Something else answered, such as a proxy. */
export class UnexpectedAnswer extends ClsiError {}
export class JobFailed extends ClsiError {}

export type Fields = Record<string, any>;
export type Id = string | number;
export type Value = string | number | boolean;
export type Mode = "hybrid" | "semantic" | "keyword";
/** An array's items are joined by AND, and those of an inner array by OR. */
export type Filter = string | (string | string[])[];

export interface CallOptions {
  /** Ends the call, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** As for `JSON.parse`, which otherwise rounds integers past 53 bits. */
  reviver?: (name: string, value: any, context?: { source?: string }) => any;
}

export interface ClientOptions extends Pick<CallOptions, "reviver"> {
  /** A key or a token. A function is asked before each request, so that it can renew a token. */
  key?: string | null | (() => string | null | undefined | Promise<string | null | undefined>);
  headers?: Record<string, string>;
  fetch?: typeof fetch;
}

export interface SendOptions extends CallOptions, Pick<UploadOptions, "onProgress"> {
  type?: string;
  query?: Record<string, unknown>;
  /** Sent as JSON, or as it is if `type` is given. */
  body?: unknown;
}

export class Client {
  /** In a page that imports the service's own /client.js, `url` defaults to that service. */
  constructor(url?: string | URL, options?: ClientOptions);
  readonly url: string;
  collection<T = Fields>(name?: string): Collection<T>;
  collections(options?: CallOptions): Promise<{ name: string; revision: number; created_at: string }[]>;
  /** One list of hits from all the searches. */
  multiSearch<T = Fields>(
    searches: NamedSearch[],
    options: CallOptions & { merge: true; limit?: number; offset?: number },
  ): Promise<Merged<T>>;
  /** A search that fails has an `error` in its place, and the others still answer. */
  multiSearch<T = Fields>(
    searches: NamedSearch[],
    options?: CallOptions & { merge?: false },
  ): Promise<{ results: (Answer<T> | { error: { code: string; message: string } })[] }>;
  jobs(options?: CallOptions & { collection?: string; limit?: number }): Promise<Job[]>;
  job(id: string, options?: CallOptions): Promise<Job>;
  cancelJob(id: string, options?: CallOptions): Promise<Job>;
  keys(options?: CallOptions & { limit?: number; after?: string }): Promise<{ keys: Key[]; next: string | null }>;
  /** What this client's key may do. */
  ownKey(options?: CallOptions): Promise<Pick<Key, "role" | "collections"> & { confined: boolean }>;
  /** Only this answer has the secret, as `key`. */
  createKey(options: CallOptions & KeyRequest): Promise<Key & { key: string }>;
  revokeKey(id: string, options?: CallOptions): Promise<{ revoked: string }>;
  /** A token that allows no more than this client's `search` key. */
  createToken(options?: CallOptions & TokenRequest): Promise<string>;
  healthy(options?: CallOptions): Promise<boolean>;
  ready(options?: CallOptions): Promise<boolean>;
  metrics(options?: CallOptions): Promise<string>;
  /** Any route, by its path with no leading slash. */
  call<T = any>(method: string, path: string, options?: SendOptions): Promise<T>;
  /** The same, with the answer unread. */
  send(method: string, path: string, options?: SendOptions): Promise<Response>;
}

export class Collection<T = Fields> {
  constructor(client: Client, name: string);
  readonly name: string;
  readonly path: string;
  search(q?: string, options?: CallOptions & SearchParameters): Promise<Answer<T>>;
  similar(options: CallOptions & HitParameters & ({ id: Id } | { text: string })): Promise<Answer<T>>;
  suggest(q: string, options?: CallOptions & { limit?: number }): Promise<{ text: string; count: number }[]>;
  /** Adds or replaces documents in one request, all or none. */
  add(documents: T | Iterable<T>, options?: WriteOptions): Promise<Written>;
  /** Merges top-level fields into the stored documents of the same ids. */
  update(documents: Partial<T> | Iterable<Partial<T>>, options?: WriteOptions): Promise<Written>;
  /** Adds the documents of a file, whose media type is such as `text/csv` or `application/x-ndjson`. */
  upload(file: BodyInit, type: string, options?: UploadOptions): Promise<Written>;
  get(id: Id, options?: CallOptions): Promise<T>;
  /** Ignores the ids that no document has. */
  delete(ids: Id | Id[], options?: CallOptions): Promise<Deleted>;
  deleteWhere(filter: Filter, options?: CallOptions): Promise<Deleted>;
  /** Every document in id order, read `limit` at a time. */
  documents(options?: CallOptions & { limit?: number; after?: string }): AsyncGenerator<T, void>;
  /** The answer's body is a stream of NDJSON. */
  export(options?: Search & CallOptions): Promise<Response>;
  /** Likewise, with an `id` and a `digest` for each document. */
  digests(options?: CallOptions): Promise<Response>;
  stats(options?: CallOptions): Promise<Stats>;
  fields(
    options?: CallOptions,
  ): Promise<{ fields: Profile[]; examined: number; sampled: boolean; title: string | null }>;
  settings(options?: CallOptions): Promise<Settings>;
  /** Null restores a default. */
  configure(settings: { [Name in keyof Settings]?: Settings[Name] | null }, options?: CallOptions): Promise<Settings>;
  /** Waits for the job unless `wait` is false, as `tune` does. */
  reindex(options?: CallOptions & { wait?: boolean }): Promise<Job>;
  evaluate(judgments: Judgments, options?: CallOptions): Promise<Evaluation>;
  tune(judgments: Judgments, options?: CallOptions & { wait?: boolean }): Promise<Job>;
  /** Exchanges names with another collection. */
  swap(other: string, options?: CallOptions): Promise<{ swapped: string[] }>;
  drop(options?: CallOptions): Promise<{ dropped: string }>;
  topics(
    options?: Scope & { count?: number; examples?: number; fields?: string[] },
  ): Promise<Topics<T>>;
  map(
    options?: Scope & { count?: number; limit?: number; label?: string },
  ): Promise<Topics<T> & { points: (Leaf & { x: number; y: number; topic: number })[] }>;
  dendrogram(options?: DendrogramOptions): Promise<Dendrogram>;
  dendrogramSvg(options?: DendrogramOptions): Promise<string>;
  duplicates(
    options?: Scope & {
      threshold?: number;
      limit?: number;
      offset?: number;
      /** Only the group that holds this document. */
      id?: string;
      member_limit?: number;
      member_offset?: number;
    },
  ): Promise<Explored & { groups: { ids: string[]; size: number; similarity: number }[]; total_groups: number }>;
  relatedTerms(
    term: string,
    options?: CallOptions & { limit?: number; min_revision?: number },
  ): Promise<{ terms: { term: string; cosine: number }[]; sampled: boolean }>;
  termClusters(
    options?: Scope & { count?: number; limit?: number },
  ): Promise<Explored & { clusters: { terms: string[]; size: number }[] }>;
  collocations(
    options?: Scope & { limit?: number },
  ): Promise<Explored & { collocations: { text: string; count: number; score: number }[] }>;
}

// Searching

export type Boost = ({ field: string; half_life?: string } | { filter: string }) & { weight?: number };
/** `min` and `max` are inclusive, and `below` is exclusive. */
export type Range = { min?: number | string; max?: number | string; below?: number | string };

/** A list is joined by OR. */
export type Choices = Value | Range | (Value | Range)[];

export interface HitParameters {
  mode?: Mode;
  limit?: number;
  offset?: number;
  match?: "auto" | "all" | "any";
  filter?: Filter;
  /** Such as `["price:asc"]`. */
  sort?: string[];
  facets?: string[];
  facet_limit?: number;
  facet_filters?: Record<string, Choices | { all: Choices[] }>;
  facet_query?: Record<string, string>;
  facet_ranges?: Record<string, (number | string)[]>;
  fields?: string[];
  /** Such as `["title^3", "body"]`. */
  search_fields?: string[];
  boost?: Boost[];
  distinct?: string;
  topic?: string;
  highlight?: boolean;
  passages?: number;
  min_score?: number;
  semantic_weight?: number;
  vector?: number[];
  exact?: boolean;
  explain?: boolean;
  min_revision?: number;
}

export interface SearchParameters extends HitParameters {
  prefix?: boolean;
  operators?: boolean;
  typos?: boolean;
}

export interface NamedSearch extends SearchParameters {
  collection?: string;
  q?: string;
  /** In a merged list, multiplies the scores of this search. */
  weight?: number;
}

export interface Hit<T = Fields> {
  id: string;
  score: number;
  cosine: number | null;
  document: T;
  /** In metres, when the hits are sorted by distance. */
  distance?: number;
  /** Escaped HTML with `<mark>`, by field. */
  highlights?: Record<string, string>;
  passages?: { field: string; text: string; start: number; end: number; item?: number; heading?: string }[];
  explain?: { parts: Record<string, number>; terms: Record<string, number>; links: string[]; boosts?: number[] };
}

export interface Facet {
  values: { value: Value; count: number }[];
  truncated: boolean;
  min?: number;
  max?: number;
  ranges?: { min?: number | string | null; below?: number | string | null; count: number }[];
}

export interface Answer<T = Fields> {
  hits: Hit<T>[];
  total: number;
  total_exact: boolean;
  mode: Mode;
  revision: number;
  took_ms: number;
  facets?: Record<string, Facet>;
  corrections?: Record<string, string>;
  warnings?: string[];
}

export interface Merged<T = Fields> extends Pick<Answer, "total" | "total_exact" | "took_ms"> {
  hits: (Hit<T> & { collection: string })[];
  searches: (Omit<Answer, "hits" | "total_exact" | "took_ms"> & { collection: string })[];
}

// Writing and managing

export interface WriteOptions extends CallOptions {
  id_field?: string | string[];
}

export interface UploadOptions extends WriteOptions {
  /** Merges the documents into the stored ones, as `update` does. */
  patch?: boolean;
  /** Called with the share that has been sent, from 0 to 1. Only in a browser. */
  onProgress?: (share: number) => void;
  date_order?: string;
  decimal?: string;
  types?: string;
  header?: boolean;
  columns?: string | string[];
}

export interface Deleted {
  count: number;
  revision: number;
  warnings?: string[];
}

export interface Written extends Deleted {
  ids: string[];
  id_field: string | string[] | null;
  header_line?: number;
  doubted_types?: Record<string, string>;
}

export interface Settings {
  id_field: string | string[] | null;
  searchable: Record<string, number> | null;
  mode: Mode;
  semantic_weight: number | "auto";
  boost: Boost[];
  pins: { q: string; ids?: Id[]; hide?: Id[] }[];
  filterable_fields: number;
  auto_reindex: boolean;
  language: string;
  stop_words: string[] | null;
  synonyms: string[][];
  weighting: string;
  rank: number | "auto";
  clusters: number | "auto";
  allocation: "energy" | "norm" | "equal";
  refine: number | null;
  min_df: number | null;
  max_df: number | null;
  collocations: boolean | null;
  seed: number;
  vector_field: string | null;
  vector_dimensions: number | null;
  embed: boolean;
}

export interface Stats {
  documents: number;
  terms: number;
  revision: number;
  generation: string | null;
  rank: number;
  clusters: number;
  energy: number;
  energy_by_rank: number[];
  drift: number;
  language: string;
  searchable: Record<string, number>;
  title: string | null;
  segments: number;
  pending: number;
  unembedded: number;
  semantic_weight: number;
  id_field: string | string[] | null;
  column_types: Record<string, string>;
}

export interface Profile {
  name: string;
  type: string;
  documents: number;
  values: number;
  distinct: number;
  length: number;
  dates?: boolean;
}

export interface Job {
  id: string;
  collection: string;
  kind: string;
  status: "queued" | "running" | "succeeded" | "failed" | "cancelled";
  stage: string | null;
  progress: number;
  error: string | null;
  result: Fields | null;
  attempts: number;
  created_at: string;
  started_at: string | null;
  finished_at: string | null;
}

export interface Judgments {
  /** Texts by query id. */
  queries: Record<string, string>;
  /** Grades by query id and then by document id. */
  qrels: Record<string, Record<string, number>>;
}

export interface Evaluation {
  modes: Record<Mode, Record<string, number>>;
  queries: number;
  unknown_queries: string[];
  unjudged_queries: string[];
  unknown_documents: string[];
  revision: number;
  warnings: string[];
}

export interface TokenRequest {
  filter?: Filter;
  hidden_fields?: string[];
  /** In seconds. */
  expires_in?: number;
  allow_unknown_fields?: boolean;
}

export interface KeyRequest extends Omit<TokenRequest, "expires_in"> {
  role: "search" | "write" | "admin";
  name?: string;
  collections?: string[];
  expires_at?: string | Date;
}

export interface Key {
  id: string;
  name: string | null;
  role: KeyRequest["role"];
  collections: string[] | null;
  filter: Filter | null;
  hidden_fields: string[] | null;
  expires_at: string | null;
  created_at: string;
}

// Exploring

/** All that decides which documents a search finds. */
export interface Search
  extends Pick<SearchParameters, "prefix" | "operators" | "typos" | "vector" | "mode" | "match" | "search_fields">,
    Pick<SearchParameters, "facet_filters" | "distinct" | "topic" | "min_score" | "semantic_weight" | "exact"> {
  q?: string;
  filter?: string;
}

export interface Scope extends Search, CallOptions {
  min_revision?: number;
}

export interface Explored {
  total: number;
  sampled: boolean;
  revision: number;
  warnings?: string[];
}

export interface Topic<T = Fields> {
  id: string;
  label: string;
  terms: string[];
  size: number;
  examples: Hit<T>[];
}

export interface Topics<T = Fields> extends Explored {
  topics: Topic<T>[];
  /** How many documents are in no topic, and an id that lists them. */
  unplaced: number;
  unplaced_id: string | null;
}

export interface Leaf {
  id: string;
  label: string;
}

export interface DendrogramOptions extends Scope {
  of?: "documents" | "topics" | "terms";
  ids?: Id[];
  terms?: string[];
  limit?: number;
  metric?: string;
  p?: number;
  linkage?: string;
  cut?: number;
  label?: string;
}

export interface Dendrogram extends Explored {
  leaves: Leaf[];
  linkage: [left: number, right: number, height: number, leaves: number][];
  order: number[];
  cophenetic: number | null;
  clusters: number[] | null;
}

// InstantSearch

/** The parameters that no widget sets. */
export type IndexParameters = Omit<SearchParameters, "limit" | "offset" | "facets" | "facet_filters" | "facet_query">;

export interface InstantSearchOptions extends IndexParameters {
  /** Index names of your own, each with its collection and parameters. */
  indices?: Record<string, IndexParameters & { collection?: string }>;
}

/** Results are loosely typed, because InstantSearch takes their types from whichever Algolia package is installed. */
export interface InstantSearchClient {
  search(requests: readonly { indexName: string; params?: object }[]): Promise<{ results: any[] }>;
  searchForFacetValues(requests: any): Promise<any>;
}

/** A `searchClient` for InstantSearch. An index is a collection, with an optional sort: `products:price:asc`. */
export function instantSearchClient(client: Client, options?: InstantSearchOptions): InstantSearchClient;
