// What Grafana does to a query before a data source gets it. Anything it would do that this does not is an error.

const DAYS = 3;
const INTERVAL_SECONDS = 600;

type Values = Record<string, string | string[]>;
type Query = (config: { text: string; rowMode: 'array' }) => Promise<{ rows: string[][] }>;
interface Variable {
  name: string;
  type: string;
  query: string;
  includeAll?: boolean;
  current?: { value: string };
}

function quote(value: string) {
  return `'${value.replaceAll("'", "''").replaceAll('"', '\\"')}'`;
}

/** `variables` holds a string or a list of them under each name. */
export function expandSql(text: string, variables: Values) {
  const [from, to] = [Date.now() - DAYS * 86_400_000, Date.now()].map((time) => new Date(time).toISOString());
  const expanded = text
    .replace(/\$__timeFilter\((\w+)\)/g, `$1 BETWEEN '${from}' AND '${to}'`)
    .replace(
      /\$__timeGroupAlias\((\w+), \$__interval\)/g,
      `floor(extract(epoch from $1)/${INTERVAL_SECONDS})*${INTERVAL_SECONDS} AS "time"`,
    );
  const variable = /\$\{(\w+):sqlstring\}/g;
  if (expanded.replace(variable, '').includes('$')) throw new Error(`an unquoted variable or unknown macro in ${text}`);
  return expanded.replace(variable, (_, name) => [variables[name]!].flat().map(quote).join(','));
}

export function expandPromql(text: string) {
  const expanded = text.replaceAll('$__rate_interval', '1m').replaceAll('$__range', '1h');
  if (expanded.includes('$')) throw new Error(`an unknown variable in ${text}`);
  return expanded;
}

/** The values that a dashboard opens with, and the options of each query variable. */
export async function openVariables(dashboard: { templating: { list: Variable[] } }, query: Query, given: Values = {}) {
  const values: Values = {};
  const options: Record<string, string[]> = {};
  for (const variable of dashboard.templating.list) {
    const { name } = variable;
    if (variable.type === 'query') {
      const { rows } = await query({ text: expandSql(variable.query, values), rowMode: 'array' });
      options[name] = rows.flat();
    }
    const usual = variable.includeAll ? (options[name] ?? []) : (options[name]?.[0] ?? variable.current?.value ?? []);
    values[name] = given[name] ?? usual;
  }
  return { values, options };
}
