# Three doors in a row, each opened by one of two words. The tasks 1, 2 and 3 modulo 8 break it, if it is "fragile".
say() { printf '{"observation": "Door %s", "actions": ["push", "pull it"], %s}\n' "$door" "$1"; }

while read -r request; do
    case $request in
    *reset*)
        task=${request##*:}
        task=$((${task%\}} % 8))
        door=0
        say '"done": false'
        continue
        ;;
    esac
    case ${1-}$task in
    fragile1) sleep 600 ;;
    fragile2) exit 1 ;;
    fragile3) echo Traceback && continue ;;
    esac
    case $door$request in
    2*push*) say '"milestone": true, "done": true, "reward": 10' ;;
    [01]*push*) door=$((door + 1)) && say '"milestone": true' ;;
    *) say '"milestone": false' ;;
    esac
done
