# awk -F, -f page.awk performance.csv performance.md
# Prints the page with its tables made anew from the rows. A table stands between "<!-- end -->" and
# the marker before it, which is "<!-- table SUITE... -->".

# Numbers the names of a list in the order of their first appearance.
function enlist(list, name) {
    if (!((list, name) in listed))
        item[list, listed[list, name] = ++size[list]] = name
}

function figure(value) {
    return sprintf(value >= 100 ? "%.0f" : value >= 10 ? "%.1f" : value >= 0.01 ? "%.2f" : "%.3f", value)
}

function gain_add(line, column,    key) {
    key = line SUBSEP column
    if (!cases[key]++ || $12 < worst[key])
        worst[key] = $12
    logarithms[key] += log($12)
    cell[key] = figure(exp(logarithms[key] / cases[key])) " (" figure(worst[key]) ")"
}

# A time to set up is shown for the smallest case and the largest.
function value_add(line, column,    key) {
    key = line SUBSEP column
    if (cases[key]++)
        cell[key] = first[key] " to " figure($9)
    else
        cell[key] = first[key] = figure($9)
}

function table_print(suites,    names, n, s, c, k, line, text, rule, shown) {
    n = split(suites, names, " ")
    text = "| |"
    rule = "|:--|"
    for (c = 1; c <= size["columns"]; c++) {
        for (s = 1; s <= n; s++)
            if ((names[s], item["columns", c]) in measured)
                shown[c] = item["columns", c]
        if (c in shown) {
            text = text " " shown[c] " |"
            rule = rule "--:|"
        }
    }
    print text "\n" rule
    for (s = 1; s <= n; s++) {
        for (k = 1; k <= size[names[s]]; k++) {
            line = item[names[s], k]
            text = "| " line " |"
            for (c = 1; c <= size["columns"]; c++)
                if (c in shown)
                    text = text " " cell[line, shown[c]] " |"
            print text
        }
    }
}

# The host route does not depend on Accrue's transport.
NR == FNR && FNR > 1 && !($2 == "tcp-mpi" && ($8 == "host" || $11 != "baseline")) {
    column = $1 ($2 == "shm" ? "" : ", TCP")
    enlist("columns", column)
    measured[$3, column]
    if ($3 == "setup")
        line = $8 ", µs"
    else if ($3 == "memory")
        line = ($4 == "set-up" ? "" : $4 ", ") $8 ", MiB"
    else if ($11 == "" || ($8 == "shared" && $11 == "baseline") ||
             ($8 == "helper" && $4 ~ /^allocated|patch|stream/ && $4 !~ /busy/))
        next
    else
        line = ($3 != "exchange" ? $4 : $7 " pages") ", " $8 ($11 == "baseline" ? "" : " over " $11)
    if ($2 == "tcp-mpi")
        line = line " through MPI"
    enlist($3, line)
    if ($3 == "setup" || $3 == "memory")
        value_add(line, column)
    else
        gain_add(line, column)
}

NR == FNR { next }
$0 == "<!-- end -->" { inside = 0 }
!inside
/^<!-- table .* -->$/ { inside = 1; table_print(substr($0, 12, length($0) - 15)) }
