from attobarn.cli.start import main

main()
