# awk -F, -f plot.awk performance.csv
# Draws the exchange's gain in shared memory against its size, as SVG, with a panel for each MPI.

function x(bytes) {
    return int(40 + 250 * log(bytes / 8) / log(2 ^ 24))
}

function y(gain) {
    return int(250 - 220 * log(gain / low) / log(high / low))
}

function text(left, top, anchor, colour, words) {
    printf "<text x='%d' y='%d' text-anchor='%s' fill='%s'>%s</text>\n", left, top, anchor, colour, words
}

function line(points, colour, style) {
    printf "<polyline points='%s' fill='none' stroke='%s' %s/>\n", points, colour, style
}

function panel_draw(mpi,    gain, k) {
    text(165, 18, "middle", "black", mpi)
    for (gain = low; gain <= high; gain *= 2) {
        line("40," y(gain) " 290," y(gain), gain == 1 ? "black" : "#ddd")
        text(34, y(gain) + 4, "end", "black", gain "x")
    }
    for (k = 1; k in ticks; k += 2) {
        line(x(ticks[k]) ",30 " x(ticks[k]) ",250", "#ddd")
        text(x(ticks[k]), 266, "middle", "black", ticks[k + 1])
    }
    for (k = 1; k in ways; k++) {
        line(curve[mpi, ways[k], "small"], colours[k], "stroke-width='2'")
        line(curve[mpi, ways[k], "huge"], colours[k], "stroke-width='2' stroke-dasharray='4 3'")
    }
}

BEGIN {
    low = 0.5
    high = 4
    split("host engine shared", ways, " ")
    split("#d55e00 #0072b2 #009e73", colours, " ")
    split("8,8 B,1024,1 KiB,131072,128 KiB,16777216,16 MiB", ticks, ",")
}

$2 == "shm" && $3 == "exchange" && $11 == "baseline" {
    if ($1 != mpis[panels])
        mpis[++panels] = $1
    rows[++count] = $0
    while ($12 < low)
        low /= 2
    while ($12 > high)
        high *= 2
}

END {
    for (k = 1; k <= count; k++) {
        $0 = rows[k]
        curve[$1, $8, $7] = curve[$1, $8, $7] x($6) "," y($12) " "
    }
    printf "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='300'", 310 * panels
    print " font-family='sans-serif' font-size='12'>\n<rect width='100%' height='100%' fill='white'/>"
    for (k = 1; k <= panels; k++) {
        printf "<g transform='translate(%d)'>\n", 310 * (k - 1)
        panel_draw(mpis[k])
        print "</g>"
    }
    for (k = 1; k in ways; k++)
        text(55 * k - 30, 290, "middle", colours[k], ways[k])
    text(175, 290, "start", "black", "dashed: huge pages")
    print "</svg>"
}
