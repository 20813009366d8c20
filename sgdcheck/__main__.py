from sgdcheck.cli import main

main()
