set -e
for test in tests/*.sh; do
  sh -ex "$test"
done
