// What the API gives, as src/http/openapi.json describes it, and the shapes that the modules share.

type Row = Record<string, any>;
type Column = { name: string; type: string; nullable: boolean };
type Table = { table: string; view: boolean; key: string[]; columns: Column[] };
type Tables = { missing: boolean; tables: Table[] };
type Problem = { pipeline: string | null; setting: string; place: string | null; message: string };
type Trouble = { error: string; message?: string; code?: string; problems?: Problem[] };
type Mapping = { target: string; transform: string; sources: string[]; sql: string };
type Change = { action: string; key: Row; old: Row | null; new: Row | null; message?: string };
type Reject = { key: string; column: string; message: string; row: Row };
type Period = { period: string | null; rows: number };

type Project = {
  file: string;
  timezone: string;
  broken: Trouble | null;
  connections: { name: string; place: string | null }[];
  defaults: Row;
  pipelines: string[];
  foreign_settings: Record<string, string[]>;
  upload_limit: number;
};

type Outcome = Record<`rows_${string}`, number> & {
  pipeline: string;
  table_destination: string;
  status: "success" | "failed" | "skipped";
  error?: string;
  message?: string;
  problems?: Problem[];
  started_at: string;
  partitions: (string | null)[];
  strategy: string;
  full?: boolean;
  seconds: number;
  sample_data: Row[];
  sample_changes?: Change[];
  differs?: boolean;
};

type Run = {
  id: string;
  action: "run" | "plan" | "verify";
  status: "waiting" | "running" | "success" | "failed" | "cancelled";
  ended_at: string | null;
  unfinished: string[];
  progress: { pipeline: string; phase: string; rows: number; total: number | null }[];
  notices: string[];
  reports: Outcome[];
  failure: Trouble | null;
};

type Pipeline = {
  name: string;
  state: string;
  from: string;
  to: string;
  table: string | null;
  is_query: boolean;
  target: string;
  mode: string;
  schedule: string | null;
  full_schedule: string | null;
  next_run: string | null;
  needs: string[];
  last_run: Outcome | null;
  last_success: string | null;
  recent: [string, number][];
  target_error: string | null;
};

type Saved = { name: string; settings: Row; version: string };

type Preview = {
  source: { columns: Column[]; rows: Row[] } | null;
  target: { table: string; exists: boolean; grows: boolean; columns: Column[] } | null;
  mappings: Mapping[];
  types: Record<string, string | null>;
  matches: Mapping[];
  key: string[];
  rows: Row[];
  misfits: { row: number; problem: Problem }[];
  warnings: Problem[];
  problems: Problem[];
  next_runs: Record<string, string[]>;
};

type VNode = { tag: string; props: Row; children: (VNode | string)[] };
type Child = VNode | string | number | false | null | undefined | Child[];
type Page = { title(): string; view(): Child; tick?(): void; reword?(): void; hasUnsavedWork?(): boolean };
type Resource<T> = { value?: T; trouble?: Trouble; loading: boolean; reload(): Promise<void> };
type Choice = string | [value: string, label: string];
