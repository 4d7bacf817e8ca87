from attobarn.cli.main import main

main()
